"""The hub: a store and job queue served over HTTP. It needs the `hub` extra."""
