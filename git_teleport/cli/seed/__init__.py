"""The verbs of `git seed`, one module each."""
