"""What a work tree held each time it sent or resumed, so that the trip back needs no flag."""

import contextlib
import hashlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import is_valid_branch
from git_teleport.seed.manifest import Manifest, Snapshot
from git_teleport.seed.operation import own_refs
from git_teleport.seed.path_lists import ListPart, PathLists
from git_teleport.seed.positions import Positions

CONVERSATION_ARRIVED = "conversation-arrived"  # an empty file, whose time says when
_KEPT_MARKS = 200
KEPT_BRANCHES, _KEPT_TIPS = 20, 20


class Mark(NamedTuple):
    head: str | None
    fingerprint: str
    carried: tuple[bytes, ...]
    left_behind: tuple[bytes, ...]
    lineage: tuple[str, ...]  # its own label, then its ancestors'
    received: tuple[str, ...]  # the lineage of the last work that arrived here
    time: str  # when the session was made, by its sender's clock
    tips: dict[str, tuple[str, ...]]  # where each branch has stood when it came or went
    withheld: tuple[bytes, ...] = ()  # see Manifest
    format: int = 1  # of 2, the line is in `Positions`
    lists: dict[str, ListPart] = {}  # noqa: RUF012 (more of `carried` and `left_behind`, on disk)


def fingerprint(snapshot: Snapshot) -> str:
    """Equal for states that git cannot tell apart."""
    operation = snapshot.operation and (snapshot.operation.files, own_refs(snapshot.operation))
    essentials = snapshot._replace(raw={}, private=(), operation=None)
    return hashlib.sha256(shapes.dumps([essentials, operation])).hexdigest()


def whole_fingerprint(snapshot: Snapshot, submodules: Mapping[bytes, str]) -> str:
    """With that of each submodule which has unfinished work."""
    return hashlib.sha256(shapes.dumps((fingerprint(snapshot), {**submodules}))).hexdigest()[:32]


def branch_tips(snapshot: Snapshot) -> dict[str, str]:
    tips = snapshot.operation.branches if snapshot.operation else {}
    return tips | ({snapshot.branch: snapshot.head} if snapshot.branch and snapshot.head else {})


def companions_of(manifest: Manifest, refs: Mapping[str, str]) -> dict[str, str]:
    """The other branches among a seed's `refs` that may follow it from now on, as a stack must."""
    names = manifest.supersedes.keys() - branch_tips(manifest.snapshot).keys()
    return {name: refs[name] for name in names & refs.keys() if is_valid_branch(name)}


class Marks:
    """Labels are session ids."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._directory = checkout.state / "marks"
        self._lists = PathLists(checkout.state / "path-lists")
        self._current = checkout.state / "current"

    def add_departure(
        self,
        lineage: tuple[str, ...],
        time: str,
        snapshot: Snapshot,
        carried: Iterable[bytes],
        left_behind: Iterable[bytes],
        companions: Mapping[str, str] | None = None,
    ) -> None:
        """`companions` are the other branches that went along."""
        latest = self.latest()
        received = latest.received if latest else ()
        tips = _with_tips(latest, {**(companions or {}), **branch_tips(snapshot)}, {})
        paths = (*carried,), (*left_behind,)
        mark = Mark(snapshot.head, fingerprint(snapshot), *paths, lineage, received, time, tips)
        self._add(mark, latest)

    def add_arrival(
        self,
        lineage: tuple[str, ...],
        time: str,
        manifest: Manifest,
        carried: Iterable[bytes],
        kept: Iterable[bytes],
        companions: Mapping[str, str],
    ) -> None:
        snapshot, paths = manifest.snapshot, ((*carried,), (*kept,))
        branches = {**companions, **branch_tips(snapshot)}
        tips = _with_tips(latest := self.latest(), branches, manifest.supersedes)
        time = max(time, latest.time if latest else "")  # so no session is older than its ancestors
        mark = Mark(snapshot.head, fingerprint(snapshot), *paths, lineage, lineage, time, tips)
        self._add(mark._replace(withheld=manifest.withheld), latest)

    def among(self, labels: Collection[str]) -> list[Mark]:
        """In the order of `labels`. A mark that cannot be read only means asking for a flag."""
        found = []
        for mark in self._as_stored(labels):
            with contextlib.suppress(OSError, ValueError):
                more = {field: self._lists.read(part) for field, part in mark.lists.items()}
                carried = (*mark.carried, *more.get("carried", ()))
                left = (*mark.left_behind, *more.get("left_behind", ()))
                found.append(mark._replace(carried=carried, left_behind=left))
        return found

    def nearest(self, lineage: Sequence[str]) -> list[Mark]:
        """The last of `lineage` that came or went here, and the last that was not undone.

        An earlier one may be other work, which the other side never received.
        """
        known, latest = self._known(lineage), self.latest()
        standing = [label for label in known if latest and label in latest.lineage]
        return self.among(dict.fromkeys([*known[:1], *standing[:1]]))

    def current(self) -> str | None:
        """The session that the work here continues."""
        with contextlib.suppress(OSError, ValueError):
            return self._current.read_text() or None
        return None

    def latest(self) -> Mark | None:
        return next(iter(self.among([self.current() or ""])), None)

    def set_current(self, label: str | None) -> None:
        disk.write_file(self._current, (label or "").encode(), durable=False)

    def _as_stored(self, labels: Collection[str]) -> Iterator[Mark]:
        for label in self._known(labels):
            with contextlib.suppress(OSError, ValueError):
                yield shapes.loads(Mark, (self._directory / label).read_bytes())

    def _known(self, labels: Collection[str]) -> list[str]:
        known = set(os.listdir(self._directory)) if labels and self._directory.is_dir() else set()
        return [label for label in labels if label in known]

    def _add(self, mark: Mark, latest: Mark | None) -> None:
        last = latest.lists if latest else {}
        carried, more_carried = self._lists.shorten(mark.carried, last.get("carried"))
        left, more_left = self._lists.shorten(mark.left_behind, last.get("left_behind"))
        parts = {"carried": more_carried, "left_behind": more_left}
        lists = {field: part for field, part in parts.items() if part}
        mark = mark._replace(carried=carried, left_behind=left, lists=lists, format=2)
        disk.write_file(self._directory / mark.lineage[0], shapes.dumps(mark), durable=False)
        self.set_current(mark.lineage[0])
        if len(files := list(self._directory.iterdir())) > 2 * _KEPT_MARKS:
            needed = {
                *mark.received,
                *(p.point.id for p in Positions(self._checkout).recorded().values()),
            }
            files = [file for file in files if file.name not in needed]
            for file in sorted(files, key=os.path.getmtime)[:-_KEPT_MARKS]:
                file.unlink(missing_ok=True)
            kept = self._as_stored(os.listdir(self._directory))
            self._lists.keep_only({part.name for each in kept for part in each.lists.values()})


def _with_tips(
    latest: Mark | None, branches: Mapping[str, str], arriving: Mapping[str, tuple[str, ...]]
) -> dict[str, tuple[str, ...]]:
    before, now = latest.tips if latest else {}, {}
    for name, tip in branches.items():
        newest_first = (*dict.fromkeys([tip, *arriving.get(name, ()), *before.get(name, ())]),)
        # The oldest are kept too: they are where a long absent machine still stands.
        now[name] = (*newest_first[:_KEPT_TIPS], *newest_first[_KEPT_TIPS:][-_KEPT_TIPS:])
    others = [name for name in before if name not in now][:KEPT_BRANCHES]
    return now | {name: before[name] for name in others}
