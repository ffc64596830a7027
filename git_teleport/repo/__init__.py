"""A git repository: running git, its config, objects, refs and identity."""
