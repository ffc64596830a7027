"""Which processes are running on this machine, and which descend from which."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterable


class ProcessTable:
    """As it was when this was made, without the processes that had ended."""

    def __init__(self) -> None:
        self.parent_of: dict[int, int] = {}
        self.group_of: dict[int, int] = {}
        self._children: dict[int, list[int]] = {}
        for pid, state, parent, group in (row for row in _rows() if len(row) == 4):
            if not state.startswith(b"Z"):
                self.parent_of[int(pid)], self.group_of[int(pid)] = int(parent), int(group)
                self._children.setdefault(int(parent), []).append(int(pid))

    def children(self, pid: int) -> list[int]:
        return [*self._children.get(pid, ())]

    def descendants(self, pids: Iterable[int]) -> set[int]:
        found: set[int] = set()
        pending = list(pids)
        while pending:
            found.update(new := set(self.children(pending.pop())) - found)
            pending += new
        return found


def _rows() -> list[list[bytes]]:
    if sys.platform == "linux":
        rows = []
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb", 0) as file:
                rows.append([name.encode(), *file.read(512).rpartition(b")")[2].split()[:3]])
    else:
        fields = ("-o", "pid=", "-o", "stat=", "-o", "ppid=", "-o", "pgid=")
        with subprocess.Popen(["ps", "-A", *fields], stdout=subprocess.PIPE) as ps:
            rows = [line.split() for line in ps.communicate()[0].splitlines()]
        rows = [row for row in rows if int(row[0]) != ps.pid]
    return rows
