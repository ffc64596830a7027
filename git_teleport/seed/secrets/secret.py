"""Where a secret is in a text."""

from typing import NamedTuple

LONGEST_SECRET = 1 << 16


class Secret(NamedTuple):
    kind: str  # "a GitHub token"
    start: int
    end: int
    prefix: int = 0  # how many of its first bytes only say what it is
