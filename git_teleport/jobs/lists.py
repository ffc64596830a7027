"""The lists of this machine's jobs that need a look. Light, since they are nearly always empty."""

import contextlib
import os
from typing import Literal

from git_teleport import disk


def names_in(kind: Literal["", "unread", "unsettled"]) -> list[str]:
    """Oldest first. With no `kind`, all that lies among the jobs' folders."""
    folder, times = disk.data_home() / "jobs" / kind, {}
    for entry in os.scandir(folder) if folder.is_dir() else ():
        with contextlib.suppress(FileNotFoundError):
            times[entry.name] = entry.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__)
