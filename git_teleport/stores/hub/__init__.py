"""The client of a hub: a store over HTTP, and its job queue."""
