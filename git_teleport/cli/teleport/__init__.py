"""The verbs of `git teleport`, one module each."""
