"""Putting one checkout in another state, so that it can be put back.

Resuming, restoring, applying a job's result and undoing all end here.
"""

import contextlib
import errno
import shutil
from collections.abc import Collection, Iterator, Sequence

from git_teleport import disk, notices
from git_teleport.errors import BadSeed, Failure, Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import GitFailed
from git_teleport.repo.status import Change
from git_teleport.repo.trees import GITLINK, Difference, start_diff
from git_teleport.seed import limits, operation, stand_ins
from git_teleport.seed.capture import selection
from git_teleport.seed.marks import Marks, fingerprint
from git_teleport.seed.positions import Positions
from git_teleport.seed.restore.copies import Copies
from git_teleport.seed.restore.journal import FOLLOW, Destination, Journal, Record, TouchedSubmodule
from git_teleport.seed.restore.local import Local
from git_teleport.seed.restore.obstacles import find_obstacles
from git_teleport.seed.restore.ref_changes import RefChanges
from git_teleport.seed.restore.worktree import write_work_tree
from git_teleport.seed.tree_checks import safe_differences
from git_teleport.seed.twins import Blindness
from git_teleport.text import printable
from git_teleport.units import format_size


class Move:
    """Making one only checks. Hold `exclusive(checkout)` from before `local` is read.

    The local changes in `replaced` give way to the destination; all others stay as they are. A
    file that must stay but is in the way is a Refusal, unless `force` lets it be replaced too.
    Those in `index_only` give way in the index alone. Of those in `unsent`, a copy is kept.
    `view` can read objects that have not been admitted yet.
    """

    def __init__(
        self,
        local: Local,
        destination: Destination,
        replaced: Collection[bytes],
        *,
        view: Checkout | None = None,
        force: bool = False,
        index_only: Collection[bytes] = (),
        unsent: Collection[bytes] = (),
    ) -> None:
        self.local, self.checkout, self.destination = local, local.checkout, destination
        self._view = view or local.checkout
        self._has_written = False
        target = destination.snapshot
        self.replaced = set(replaced) - local.unsavable
        self._index_only = set(index_only)
        self.present = local.present(self.replaced, self._index_only)
        self.writes, self._staged, unstaged = self._differences(
            (self.present.snapshot.files_tree, target.files_tree),
            (target.head_tree, target.index_tree),
            (target.index_tree, target.files_tree),
        )
        unfinished = (*self._staged, *unstaged)
        self.arriving_blobs = {*target.blobs, *(each.new.oid for each in unfinished if each.new)}
        self.unstaged = {each.path: each for each in unstaged}
        self.arriving = {each.path for each in unfinished}
        self.arriving.update(target.intent_to_add, (entry.path for entry in target.conflicts))
        is_ascii = all(each.path.isascii() for each in self.writes)
        self._blindness = Blindness.of(self.checkout, probe=not is_ascii)
        # Like a clone, a new checkout takes twins that were committed.
        named = unfinished if local.fresh else self.writes
        self._blindness.refuse_twins(self._view, target.files_tree, named, self.unstaged)
        if not local.fresh:
            self._clear_the_way(force)
        tree, raw = self.present.snapshot.files_tree, {} if local.fresh else target.raw
        self.copies = Copies(self.checkout, tree, self.writes, raw, unsent)
        self.refs = RefChanges(local, destination, self._view)
        self._config = {
            key: value
            for key, value in destination.config.items()
            if self.checkout.config.get(key) != value
        }

    @property
    def kept(self) -> set[bytes]:
        """The files that stay as they are, though git has other versions of them."""
        return (self.local.changes.keys() - self.replaced) | self._index_only

    @property
    def changes_nothing(self) -> bool:
        here, there = self.present.snapshot, self.destination.snapshot
        same = fingerprint(here) == fingerprint(there) and there.raw.items() <= here.raw.items()
        return same and not (self.refs.new or self._config or self.local.fresh)

    def check_room(self, allowance: int) -> None:
        """Refuse files that would overflow the disk, or `allowance`."""
        blobs = [new.oid for _, _, new in self.writes if new and new.mode != GITLINK]
        if not blobs or self.checkout.is_partial or self.checkout.is_sparse:
            return
        found = self._view.describe(blobs)
        if not found.keys() >= set(blobs):
            raise BadSeed("the seed lacks the content of a file")
        if (needed := sum(found[oid].size for oid in blobs)) > allowance:
            raise limits.too_large_unpacked(allowance)
        if needed > shutil.disk_usage(self.checkout.top).free:
            raise Failure(
                "disk_full",
                f"the files need {format_size(needed)}, which is more than is free",
                hint="free some disk space and try again",
            )

    @contextlib.contextmanager
    def journalled(
        self,
        action: str,
        record_id: str | None = None,
        submodules: Sequence[TouchedSubmodule] = (),
        undoes: str | None = None,
        only_copies: Sequence[str] = (),
        lines: Collection[str] = (),
    ) -> Iterator[None]:
        """Save what `write` will replace. See `Journal.hold` for `only_copies`.

        `lines` are those whose positions are about to change.
        """
        journal, here = Journal(self.checkout), self.present.snapshot
        here = here._replace(raw=here.raw | self.copies.exact)
        target, tips = self.destination.snapshot, self.refs.tips
        is_sole = bool(undoes and journal.only_copies(undoes))
        refs = self.refs.old | (here.operation.branches if here.operation else {})
        if here.branch and here.branch == target.branch:
            refs[here.branch] = here.head
        record = Record(
            record_id or journal.new_id(),
            action,
            Destination(here, refs, {key: self.checkout.config.get(key) for key in self._config}),
            tuple({*self.replaced, *self.arriving, *(each.path for each in self.writes)}),
            (*self.kept, *self.local.status.ignored),
            Marks(self.checkout).current(),
            tuple(submodules),
            undoes,
            arrived_blobs=() if is_sole else tuple(self.arriving_blobs),
            arrived_commits=() if is_sole else tuple({*tips, *target.commits}),
            index_only=tuple(self._index_only),
            positions=Positions(self.checkout).among(lines) if lines else {},
        )
        self.copies.save()
        journal.hold(record.id, only_copies)
        journal.begin(record, [name for name, old in self.refs.old.items() if old], tips)
        try:
            yield
        except (Failure, OSError) as error:
            if isinstance(error, Refusal) and not (self._has_written or undoes):
                journal.drop(record.id)
                raise
            raise _half_done(error, action, shutil.disk_usage(self.checkout.top).free) from error
        except KeyboardInterrupt as interrupt:
            news = f"the {action} stopped half way; {_way_on(action)}"
            if news not in getattr(interrupt, "__notes__", ()):  # a submodule's move came first
                interrupt.add_note(news)
                notices.tell(news)
            raise
        if undoes:  # whatever only it had is in the work tree again
            journal.hold(undoes, ())
        journal.finish(record)

    def write(self, action: str) -> None:
        checkout, target = self.checkout, self.destination.snapshot
        target = target._replace(raw=target.raw | self.copies.put_back)
        respelled = self._blindness.respelled(self.writes)
        write_work_tree(
            checkout, self.present, target, self.unstaged, respelled, is_in_use=action == FOLLOW
        )
        self._has_written = True
        stand_ins.remember(
            checkout, self._staged, self.unstaged.values(), target.private, self.kept
        )
        self.refs.write(checkout, action)
        operation.write_files(checkout, target.operation)
        checkout.configure(self._config)

    def _differences(self, *pairs: tuple[str, str]) -> list[list[Difference]]:
        with contextlib.ExitStack() as stack:
            git = self._view.online  # a partial clone may lack a tree
            diffs = [
                old != new and stack.enter_context(start_diff(git, old, new)) for old, new in pairs
            ]
            return [safe_differences(diff) if diff else [] for diff in diffs]

    def _clear_the_way(self, force: bool) -> None:
        def obstacles() -> set[bytes]:
            staying = self.kept - self._index_only
            in_index = (path for path in staying if not self.local.changes[path].untracked)
            found = find_obstacles(self.checkout, self.writes, self.kept, self._blindness.fold)
            return found | self.arriving.intersection(in_index)

        def replace_too(paths: set[bytes]) -> None:
            self.replaced |= paths
            self._index_only -= paths
            self.present = self.local.present(self.replaced, self._index_only)
            trees = (self.present.snapshot.files_tree, self.destination.snapshot.files_tree)
            [self.writes] = self._differences(trees)

        found = obstacles()
        if unchanged := self.local.unchanged(found):
            replace_too(unchanged)
            found = obstacles()
        if not found:
            return
        savable = {path for path in found if self._is_savable(path)}
        # One that is already what would be written there is not lost by being replaced.
        if savable == found and (force or found <= {each.path for each in self.writes}):
            replace_too(found)
            found = obstacles() if force else found & {each.path for each in self.writes}
        if found:
            raise Refusal(
                "dirty",
                "these would be overwritten",
                hint=None if savable >= found else "move them away first",
                details=sorted(map(printable, found)),
            )

    def _is_savable(self, path: bytes) -> bool:
        known = path in self.local.changes or self.local.is_unreported(path)
        return known and not selection.file_problem(self.checkout, path, Change(untracked=True))


def _way_on(action: str) -> str:
    effect = "finishes the job" if action == "undo" else "puts back what was here"
    return f"'git teleport undo' {effect}"


def _half_done(error: Failure | OSError, action: str, free: int) -> Failure:
    hint = f"once that is put right, {_way_on(action)}"
    if isinstance(error, GitFailed) and free < disk.CHUNK_SIZE:  # git does not always say why
        message = f"the disk is full, so the {action} stopped half way"
        return Failure("disk_full", message, hint=hint, details=error.details)
    if isinstance(error, Failure):
        return Failure(error.code, error.message, hint=hint, details=error.details)
    code = "disk_full" if error.errno == errno.ENOSPC else "os_error"
    return Failure(code, f"the {action} stopped half way: {error}", hint=hint)
