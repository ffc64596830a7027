"""Completion scripts. Each hands its command line to `git teleport hook complete`."""
