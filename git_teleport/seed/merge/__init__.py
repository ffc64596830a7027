"""Merging two states of a checkout in memory, with git's own machinery."""
