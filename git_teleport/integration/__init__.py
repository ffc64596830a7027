"""Fitting in with git, shells and coding agents: hooks, manuals, completion, aliases."""
