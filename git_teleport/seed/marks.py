"""What a work tree held each time it sent or resumed, so that the trip back needs no flag."""

import contextlib
import hashlib
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.refnames import is_valid_branch
from git_teleport.seed.manifest import Manifest, Snapshot
from git_teleport.seed.operation import own_refs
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
        self._add(Mark(snapshot.head, fingerprint(snapshot), *paths, lineage, received, time, tips))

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
        self._add(mark._replace(withheld=manifest.withheld))

    def among(self, labels: Collection[str]) -> list[Mark]:
        """In the order of `labels`. A mark that cannot be read only means asking for a flag."""
        found = []
        for label in self._known(labels):
            with contextlib.suppress(OSError, ValueError):
                found.append(shapes.loads(Mark, (self._directory / label).read_bytes()))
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

    def _known(self, labels: Collection[str]) -> list[str]:
        known = set(os.listdir(self._directory)) if labels and self._directory.is_dir() else set()
        return [label for label in labels if label in known]

    def _add(self, mark: Mark) -> None:
        mark = mark._replace(format=2)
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
