"""The folders in which a change may be a change to the work."""

import contextlib
import os
from collections.abc import Collection, Iterator

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.status import GitStatus
from git_teleport.repo.trees import parents_of
from git_teleport.seed.capture.untracked import start_status
from git_teleport.session.carry.names import carried_names, is_carried


class Territory:
    """Of a work tree and its submodules. `carried` are files that travel even if ignored."""

    def __init__(self, checkout: Checkout, status: GitStatus, carried: Collection[bytes]) -> None:
        self.status, self._top = status._replace(changes={}), os.fsencode(checkout.top) + b"/"
        self.carried = {path for path in carried if status.is_ignored(path)}
        self.names = carried_names(checkout.config)
        named = {*self.carried, *(status.tracked or ())}
        below = {folder for path in named for folder in parents_of(path)}
        below.update(self._walk() if status.tracked is None else ())
        git_dir = os.fsencode(checkout.git_dir)
        # Whatever moves HEAD, or its branch, takes a lock in one of these.
        self._own = {git_dir, git_dir + b"/reftable", git_dir + b"/info"}
        self.folders = {self._top[:-1], *self._own, *(self._top + each for each in below)}
        inner = (Checkout.rooted_at(checkout.top / os.fsdecode(p)) for p in status.gitlinks)
        self._inner = [Territory(each, start_status(each).result(), ()) for each in inner if each]
        self.folders.update(*(each.folders for each in self._inner))

    def matters(self, path: bytes) -> bool:
        folder = os.path.dirname(path)
        for inner in self._inner:
            if folder in inner.folders:
                return inner.matters(path)
        relative = path.removeprefix(self._top)
        is_named = folder in self._own or path in self.folders or relative in self.carried
        is_named = is_named or is_carried(os.fsdecode(relative), self.names)
        return is_named or not self.status.is_ignored(relative)

    def _walk(self) -> Iterator[bytes]:
        status, pending = self.status, [b""]
        skipped = {*status.ignored, *status.nested, *status.gitlinks}
        while pending:
            folder = pending.pop()
            with contextlib.suppress(OSError), os.scandir(self._top + folder) as entries:
                for entry in entries:
                    is_folder = entry.is_dir(follow_symlinks=False) and entry.name != b".git"
                    if is_folder and (path := folder + entry.name) not in skipped:
                        pending.append(path + b"/")
                        yield path
