"""The oldest git that a job can run with."""

import re

from git_teleport.errors import Failure

OLDEST_GIT = (2, 39)


def git_problems(version: str, where: str) -> list[Failure]:
    """`version` is what `git version` printed."""
    if tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_GIT:
        return []
    found = f"has {version}" if version else "has no git"
    return [Failure("old_git", f"{where} {found}", hint="install git 2.39 or later there")]
