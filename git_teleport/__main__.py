"""`python -m git_teleport` is `git teleport`."""

from git_teleport.cli.main import git_teleport

git_teleport()
