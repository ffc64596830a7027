"""`git teleport sync`: every line of a repository, in both directions."""
