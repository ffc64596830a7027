"""Jinja templates. A package, so that they are installed with it."""
