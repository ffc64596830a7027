"""Which job has a checkout, and which of the files there are whose.

Nothing can set a file's ctime, and every write or rename moves it on. So two moments by the
checkout's own clock tell a job's files from those of the jobs before and after it.
"""

import contextlib
import itertools
import os
from collections import deque
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.runner.folder import Folder
from git_teleport.runner.mirror import checkouts_home
from git_teleport.runner.output import open_own

# In the root of a checkout that containers use.
OCCUPATION = "occupation"  # is there while one may be writing to it
TRACKED = "tracked"  # lists what git tracked when the last one started
_MOST_LISTED = 4000  # entries, each time that a checkout changes hands


class Tenancy(NamedTuple):
    root: str  # holds the checkout, and what is known of it
    top: str
    inode: int  # of `top`, which may be renamed
    began: int
    ended: int | None = None  # when `successor` took the checkout
    successor: str = ""
    # The inodes that the folders nearest the top had then. A folder's ctime says too little,
    # since a new file in it moves that on.
    folders: dict[bytes, int] = {}  # noqa: RUF012 (never mutated)

    def present_top(self, job_id: str) -> Path | None:
        """Where the checkout is now: in its place, or among what was rescued."""
        root = Path(self.root)
        if not (self.ended or ((tenant := tenant_of(root)) and tenant.id == job_id)):
            return None  # it was deleted, and another folder may have its inode by now
        rescued = map(root.parent.glob, ("rescued-*", "rescued-*/.tmp-*", "rescued-*/earlier"))
        for each in itertools.chain([Path(self.top)], *rescued):
            with contextlib.suppress(OSError):
                if each.stat().st_ino == self.inode:
                    return each.resolve()
        return None


def lasting_folder(job_id: str) -> Folder:
    """For a worker's job, whose own folder goes with its result, and is hidden from the next."""
    return Folder(checkouts_home() / ".jobs" / job_id)


def tenancy_of(folder: Folder) -> Tenancy | None:
    """None until the job has started."""
    try:
        with open_own(folder.path / "tenancy") as file:
            return shapes.loads(Tenancy, file.read())
    except (FileNotFoundError, ValueError):
        return None


def tenant_of(root: Path) -> Folder | None:
    """The job that had the checkout last."""
    try:
        return Folder(Path(os.fsdecode((root / "tenant").read_bytes())))
    except FileNotFoundError:
        return None


def take_over(root: Path, folder: Folder) -> None:
    """Before anything in the checkout changes."""
    with contextlib.suppress(OSError):  # it was deleted, or is out of a confined job's reach
        if (earlier := tenant_of(root)) and (last := tenancy_of(earlier)) and not last.ended:
            folders = _folders_near(last.top)
            _note(earlier, last._replace(ended=_now(root), successor=folder.id, folders=folders))
    disk.write_file(root / "tenant", os.fsencode(folder.path), durable=False)


def begin(root: Path, top: Path, folder: Folder, *, since: int | None = None) -> None:
    """What is written from now on, or was `since`, is this job's."""
    _note(folder, Tenancy(str(root), str(top), top.stat().st_ino, since or _now(root)))


def reused(job_id: str, tenancy: Tenancy | None, hint: str) -> Failure:
    """Of a job that has started, and no longer has its checkout."""
    fate = f"was reused by job {tenancy.successor}" if tenancy and tenancy.ended else "is gone"
    return Failure("checkout_reused", f"the checkout of job {job_id} {fate}", hint=hint)


def _note(folder: Folder, tenancy: Tenancy) -> None:
    with disk.replacing(folder.path / "tenancy", durable=False) as file:
        file.write(shapes.dumps(tenancy))


def _now(root: Path) -> int:
    """By the file system's clock, which may be a server's."""
    os.utime(marker := root / "tenant")
    return marker.stat().st_ctime_ns


def _folders_near(top: str) -> dict[bytes, int]:
    found, pending, allowance = {}, deque([b""]), _MOST_LISTED
    while pending and allowance > 0:
        above = pending.popleft()
        with contextlib.suppress(OSError), os.scandir(os.fsencode(top) + b"/" + above) as entries:
            for _, entry in zip(range(_MOST_LISTED // 8), entries, strict=False):
                allowance -= 1
                if entry.is_dir(follow_symlinks=False) and entry.name != b".git":
                    found[above + entry.name] = entry.stat(follow_symlinks=False).st_ino
                    pending.append(above + entry.name + b"/")
    return found
