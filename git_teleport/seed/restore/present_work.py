"""A checkout's work with its submodules', to be compared with what came or went."""

import functools
import os

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.status import GitStatus
from git_teleport.seed.capture.hashing import lstat
from git_teleport.seed.capture.untracked import start_status
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.marks import Marks, whole_fingerprint
from git_teleport.seed.restore import own_work
from git_teleport.seed.restore.local import Local


class PresentWork:
    def __init__(self, checkout: Checkout, status: GitStatus | None = None) -> None:
        """See `Local` for what a `status` means."""
        self._local, self._marks = Local(checkout, seen=status), Marks(checkout)
        self.head = self._local.status.head
        paths = self._local.status.gitlinks
        inner = {path: Checkout.rooted_at(checkout.top / os.fsdecode(path)) for path in paths}
        self._submodules = {
            path: PresentWork(each, status and start_status(each).result())
            for path, each in inner.items()
            if each
        }

    @property
    def fingerprint(self) -> str:
        busy = {path: self._submodules[path].fingerprint for path in self._busy_submodules}
        return whole_fingerprint(self.snapshot, busy)

    @property
    def has_wip(self) -> bool:
        return bool(self.snapshot.has_wip or self.snapshot.operation or self._busy_submodules)

    @functools.cached_property
    def _busy_submodules(self) -> list[bytes]:
        """Those with edits, or on another commit than the staged one."""
        staged = self._local.status.gitlinks
        return [p for p, each in self._submodules.items() if each.has_wip or each.head != staged[p]]

    def has_ignored_work(self, label: str) -> bool:
        """Files that came or went with that mark on request, and which `snapshot` leaves out."""
        local, carried = self._local, (p for m in self._marks.among([label]) for p in m.carried)
        return any(local.is_unreported(p) and lstat(local.checkout, p) for p in carried)

    def is_as_marked(self, label: str) -> bool:
        return bool(own_work.sent_earlier(self._local, self._marks.among([label]))) and all(
            each.is_as_marked(label)
            if each._marks.among([label])
            else path not in self._busy_submodules
            for path, each in self._submodules.items()
        )

    @functools.cached_property
    def snapshot(self) -> Snapshot:
        latest = [*filter(None, [self._marks.latest()])]
        carried = {path for mark in latest for path in mark.carried} & self._local.changes.keys()
        paths = own_work.own_changes(self._local, latest, carried) | carried
        return self._local.present(paths).snapshot
