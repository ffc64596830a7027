"""Sending work to a store and resuming it."""
