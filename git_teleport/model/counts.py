"""How much unfinished work there is. Apart from the manifest, so that listings start quickly."""

from typing import NamedTuple

from git_teleport.units import counted


class Counts(NamedTuple):
    commits: int = 0  # those that no remote has
    staged: int = 0
    modified: int = 0
    untracked: int = 0
    conflicted: int = 0

    def __str__(self) -> str:
        parts = [counted(self.commits, "commit")] if self.commits else []
        parts += (f"{n} {name}" for name, n in zip(self._fields[1:], self[1:], strict=True) if n)
        return ", ".join(parts) or "no changes"
