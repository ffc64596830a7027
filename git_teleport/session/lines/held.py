"""What a work tree holds now, as far as its line cares. The answer is kept until a file changes."""

import contextlib
import hashlib
import os
import time
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.status import GitStatus, PendingStatus
from git_teleport.seed.capture.untracked import start_status
from git_teleport.seed.positions import Position, Positions, line_of

_RACY = 20_000_000  # ns; a file this new could change again without its times showing it


class Held(NamedTuple):
    line: str
    head: str | None
    fingerprint: str = ""
    has_wip: bool = False
    is_as_marked: bool = False  # exactly as it last came or went on this line
    latest: str | None = None  # the session, of any line or a job, that it is exactly as


class _Answer(NamedTuple):
    stamp: str
    held: Held
    carried: tuple[bytes, ...]  # some are ignored, so git does not say when they change


def held_in(checkout: Checkout, pending: PendingStatus | None = None) -> Held:
    pending, path = pending or start_status(checkout), checkout.state / "held"
    earlier = None
    with contextlib.suppress(OSError, ValueError):
        earlier = shapes.loads(_Answer, path.read_bytes())
    status = pending.result()
    if earlier and earlier.stamp == _stamp(checkout, status, earlier.carried)[0]:
        return earlier.held
    from git_teleport.seed.marks import Marks
    from git_teleport.seed.operation import read_operation

    operation, marks = read_operation(checkout), Marks(checkout)
    line = line_of(status.branch or (operation.branch if operation else None))
    position = Positions(checkout).get(line)
    labels = [position.point.id if position else "", marks.current() or ""]
    carried = tuple(path for mark in marks.among(labels) for path in mark.carried)
    stamp, newest = _stamp(checkout, status, carried)
    held = _examined(checkout, status, line, position, marks.current())
    if time.time_ns() - newest > _RACY and not operation:
        with contextlib.suppress(OSError):
            disk.write_file(path, shapes.dumps(_Answer(stamp, held, carried)), durable=False)
    return held


def activity(
    checkout: Checkout, status: GitStatus, carried: tuple[bytes, ...]
) -> tuple[object, int]:
    """A value that changes when the work does, and when it last did. It reads no file."""
    stamps, newest = [], 0
    for path in sorted({*status.changes, *status.hidden, *carried}):
        with contextlib.suppress(OSError):
            found = os.lstat(checkout.path(path))
            stamps.append((path, found.st_ctime_ns, found.st_mtime_ns, found.st_size))
            newest = max(newest, found.st_ctime_ns)
    inner = (Checkout.rooted_at(checkout.top / os.fsdecode(path)) for path in status.gitlinks)
    below = [activity(each, start_status(each).result(), ()) for each in inner if each]
    is_paused = [(checkout.git_dir / name).exists() for name in ("MERGE_HEAD", "rebase-merge")]
    seen = (
        status.head,
        status.branch,
        status.changes,
        stamps,
        is_paused,
        [each for each, _ in below],
    )
    return seen, max([newest, *(changed for _, changed in below)])


def _stamp(checkout: Checkout, status: GitStatus, carried: tuple[bytes, ...]) -> tuple[str, int]:
    seen, newest = activity(checkout, status, carried)
    records: list[object] = [Positions(checkout).get(line_of(status.branch))]
    with contextlib.suppress(OSError):
        records.append((checkout.state / "current").read_bytes())
    return hashlib.sha256(ascii((seen, records)).encode()).hexdigest(), newest


def _examined(
    checkout: Checkout, status: GitStatus, line: str, position: Position | None, latest: str | None
) -> Held:
    from git_teleport.seed.restore.present_work import PresentWork

    tree = PresentWork(checkout, status)
    is_as_marked = bool(position and tree.is_as_marked(position.point.id))
    is_latest = latest and (
        is_as_marked if position and latest == position.point.id else tree.is_as_marked(latest)
    )
    has_wip = tree.has_wip or bool(position and tree.has_ignored_work(position.point.id))
    return Held(
        line, tree.head, tree.fingerprint, has_wip, is_as_marked, latest if is_latest else None
    )
