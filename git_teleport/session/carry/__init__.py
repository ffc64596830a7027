"""Ignored files, such as .env, that travel on the user's word. docs/carried-files.md has the rules.

They belong to a work tree and not to a branch, so they go beside a session's seed and not in it.
"""
