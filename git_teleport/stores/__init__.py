"""Where sessions and their files live: a directory, a hub or a git remote."""
