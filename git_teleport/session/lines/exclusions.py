"""The work that the user keeps on one machine. Neither `sync` nor `watch` moves it."""

import fnmatch
import os
import re

from git_teleport.repo.config import Config
from git_teleport.repo.refnames import short_name
from git_teleport.repo.stashes import StashEntry

_MADE_ON = re.compile(rb"(?:WIP on|On) ([^ :]+):")


def is_excluded(config: Config, line: str) -> bool:
    patterns = config.get_all("teleport.sync.exclude")
    return any(fnmatch.fnmatchcase(short_name(line), each) for each in patterns)


def is_of_excluded_branch(config: Config, entry: StashEntry) -> bool:
    """A stash would take that branch's commits with it."""
    made_on = _MADE_ON.match(entry.message)
    return bool(made_on and is_excluded(config, f"refs/heads/{os.fsdecode(made_on[1])}"))
