"""What a work tree held each time it sent or resumed, so that the trip back needs no flag."""

import contextlib
import hashlib
import os
from collections.abc import Collection, Iterable
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.repo.checkout import Checkout
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.operation import own_refs

_KEPT_MARKS = 200


class Mark(NamedTuple):
    head: str | None
    fingerprint: str
    tips: dict[str, str]  # the branches that went with it
    carried: tuple[bytes, ...]
    left_behind: tuple[bytes, ...]
    lineage: tuple[str, ...]  # its own label, then its ancestors'
    received: tuple[str, ...]  # the lineage of the last work that arrived here
    time: str = ""  # when the session was made, by its sender's clock


def fingerprint(snapshot: Snapshot) -> str:
    """Equal for states that git cannot tell apart."""
    operation = snapshot.operation and (snapshot.operation.files, own_refs(snapshot.operation))
    essentials = snapshot._replace(raw={}, private=(), operation=None)
    return hashlib.sha256(shapes.dumps([essentials, operation])).hexdigest()


def branch_tips(snapshot: Snapshot) -> dict[str, str]:
    tips = snapshot.operation.branches if snapshot.operation else {}
    return tips | ({snapshot.branch: snapshot.head} if snapshot.branch and snapshot.head else {})


class Marks:
    """Labels are session ids."""

    def __init__(self, checkout: Checkout) -> None:
        self._directory = checkout.state / "marks"
        self._current = checkout.state / "current"

    def add(
        self,
        lineage: tuple[str, ...],
        snapshot: Snapshot,
        carried: Iterable[bytes],
        left_behind: Iterable[bytes],
        *,
        received: tuple[str, ...],
        time: str,
    ) -> None:
        label, paths = lineage[0], ((*carried,), (*left_behind,))
        tips = branch_tips(snapshot)
        mark = Mark(snapshot.head, fingerprint(snapshot), tips, *paths, lineage, received, time)
        disk.write_file(self._directory / label, shapes.dumps(mark), durable=False)
        self.set_current(label)
        if len(files := list(self._directory.iterdir())) > 2 * _KEPT_MARKS:
            for file in sorted(files, key=os.path.getmtime)[:-_KEPT_MARKS]:
                file.unlink(missing_ok=True)

    def among(self, labels: Collection[str]) -> list[Mark]:
        """In the order of `labels`. A mark that cannot be read only means asking for a flag."""
        known = set(os.listdir(self._directory)) if labels and self._directory.is_dir() else set()
        found = []
        for label in filter(known.__contains__, labels):
            with contextlib.suppress(OSError, ValueError):
                found.append(shapes.loads(Mark, (self._directory / label).read_bytes()))
        return found

    def current(self) -> str | None:
        """The session that the work here continues."""
        with contextlib.suppress(OSError, ValueError):
            return self._current.read_text() or None
        return None

    def latest(self) -> Mark | None:
        return next(iter(self.among([self.current() or ""])), None)

    def set_current(self, label: str | None) -> None:
        disk.write_file(self._current, (label or "").encode(), durable=False)
