"""The seeds of a session: a thin one where a remote has the history, else one on shared bases."""

import itertools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from git_teleport.errors import Failure
from git_teleport.model.session import Session
from git_teleport.model.work import Work
from git_teleport.progress import Progress, silent
from git_teleport.repo import identity
from git_teleport.seed.assemble import Seed, Thinness
from git_teleport.seed.capture.capture import Capture, capture_commit
from git_teleport.seed.capture.commit_leaks import refuse_committed_secrets
from git_teleport.seed.create import Ladder, build_seed, write_seed
from git_teleport.stores.base import Draft
from git_teleport.units import KIB

_WORTH_A_BASE = 256 * KIB
_LONGEST_CHAIN = 8
_SESSIONS_SEARCHED = 20


class Link(NamedTuple):
    """One base seed: in the store already, or in a file."""

    tip: str
    file: str | Path


class Shipment(NamedTuple):
    seed: Seed  # its segments can no longer be read
    path: Path
    bases: tuple[Link, ...] = ()
    base_is_cut: bool = False
    base_is_squashed: bool = False

    @property
    def has_new_bases(self) -> bool:
        return any(isinstance(link.file, Path) for link in self.bases)

    @property
    def scope(self) -> str:
        return "squashed" if self.base_is_squashed else self.seed.manifest.scope


class Shipped(NamedTuple):
    seed_file_id: str
    base_file_ids: tuple[str, ...]
    uploaded_bytes: int


def prepare_shipment(
    captured: Capture,
    ladder: Ladder,
    scratch: Path,
    *,
    self_contained: bool,
    earlier: Callable[[], Iterable[Session]] | None,
    reuse: Callable[[str], bool],
    encrypted: bool = False,
    progress: Progress = silent,
) -> Shipment:
    """Write what has to be uploaded into `scratch`. `reuse` claims an `earlier` session's base.

    With no `earlier` there are no bases. Unless the store is `encrypted`, raises Refusal if an
    unpushed commit holds a secret.
    """
    shipment = _write_seeds(captured, ladder, scratch, self_contained, earlier, reuse, progress)
    if not encrypted:
        squashed_base = shipment.bases[0].tip if shipment.base_is_squashed else None
        refuse_committed_secrets(captured, shipment.seed.manifest.scope, squashed_base)
    return shipment


def shipment_beyond(
    had: Thinness, captured: Capture, ladder: Ladder, scratch: Path, *, is_cut: bool
) -> Shipment:
    """For a checkout that has `had` and may reach no remote. If `is_cut`, it lacks their history.

    Much history goes in a base, so that the seed of the work stays small enough to keep.
    """
    builder = _Builder(captured, ladder, scratch, silent, had, is_cut=is_cut)
    head, default, shipment = captured.snapshot.head, captured.default_branch(), None
    if head and ladder.scopes != ("squashed",):
        shipment = builder.on_bases(head, default and default.oid, (), lambda _: False)
    return shipment or builder.own(Thinness(submodules=had.submodules))


def _write_seeds(
    captured: Capture,
    ladder: Ladder,
    scratch: Path,
    self_contained: bool,
    earlier: Callable[[], Iterable[Session]] | None,
    reuse: Callable[[str], bool],
    progress: Progress,
) -> Shipment:
    builder = _Builder(captured, ladder, scratch, progress)
    snapshot = captured.snapshot
    default = captured.default_branch()
    if (default and not self_contained) or not snapshot.head or ladder.scopes == ("squashed",):
        return builder.own(Thinness(remote=not self_contained))
    if not earlier:
        return builder.own(Thinness())
    try:
        shipment = builder.on_bases(
            snapshot.head, default.oid if default else None, earlier(), reuse
        )
    except Failure as error:
        if error.code != "too_large":  # an older commit may hold a large file that is gone now
            raise
        shipment = None
    return shipment or builder.own(Thinness())


def upload_bases(shipment: Shipment, draft: Draft, progress: Progress = silent) -> Shipped:
    """The seed's id is left empty."""
    ids, uploaded = [], 0
    for _, file in shipment.bases:
        if isinstance(file, Path):
            stored = draft.put_file(file, progress)
            file, uploaded = stored.id, uploaded + stored.uploaded_bytes
        ids.append(file)
    return Shipped("", tuple(ids), uploaded)


def upload_shipment(shipment: Shipment, draft: Draft, progress: Progress = silent) -> Shipped:
    _, bases, uploaded = upload_bases(shipment, draft, progress)
    seed = draft.put_file(shipment.path, progress)
    return Shipped(seed.id, bases, uploaded + seed.uploaded_bytes)


class _Builder:
    def __init__(
        self,
        captured: Capture,
        ladder: Ladder,
        scratch: Path,
        progress: Progress,
        had: Thinness | None = None,  # if the receiver has said
        *,
        is_cut: bool = False,
    ) -> None:
        self._captured, self._ladder, self._progress = captured, ladder, progress
        self._paths = (scratch / f"{number}.seed" for number in itertools.count())
        self._chain: list[Link] = []
        self._had, self._is_cut, self._is_squashed = had, is_cut, False

    def own(self, thinness: Thinness) -> Shipment:
        return Shipment(*self._write(self._captured, self._ladder, thinness))

    def on_bases(
        self,
        head: str,
        published: str | None,
        earlier: Iterable[Session],
        reuse: Callable[[str], bool],
    ) -> Shipment | None:
        self._adopt_chain(head, earlier, reuse)
        if not self._on_chain().since and not self._extend(self._settled(head, published)):
            return None
        shipment = self.own(self._on_chain())
        if shipment.seed.history_size > _WORTH_A_BASE and head not in self._on_chain().since:
            if len(self._chain) == _LONGEST_CHAIN:
                del self._chain[1:]
            if self._extend(head):
                shipment = self.own(self._on_chain())
        if not shipment.seed.header.prerequisites:
            return shipment
        if not self._rests_on_chain(shipment.seed):
            return None
        return Shipment(*shipment[:2], tuple(self._chain), self._is_cut, self._is_squashed)

    def _adopt_chain(
        self, head: str, earlier: Iterable[Session], reuse: Callable[[str], bool]
    ) -> None:
        """Only bases of our own ancestors: any other holds commits that were since dropped."""
        tried = set()
        for session in itertools.islice(earlier, _SESSIONS_SEARCHED):
            work, file_ids = session.work, session.session_context.base_file_ids
            is_squashed = work.scope == "squashed"
            if (
                not file_ids
                or not session.is_supported
                or file_ids[0] in tried
                or (is_squashed and "squashed" not in self._ladder.scopes)
            ):
                continue
            if work.base_is_cut and not is_squashed and not self._is_cut_alike(work):
                continue
            tried.add(file_ids[0])
            for tip, file_id in zip(work.base_tips, file_ids, strict=False):
                if not (
                    tip.isalnum()
                    and self._captured.checkout.is_ancestor(tip, head)
                    and reuse(file_id)
                ):
                    break
                self._chain.append(Link(tip, file_id))
            if self._chain:
                self._is_cut, self._is_squashed = work.base_is_cut, is_squashed
                return

    def _is_cut_alike(self, work: Work) -> bool:
        """A fuller clone must not be passed off as the shallow one that made the base."""
        checkout = self._captured.checkout
        is_ours = work.checkout_id == identity.checkout_id(checkout)
        return is_ours and bool(checkout.shallow_commits() or checkout.is_partial)

    def _settled(self, head: str, published: str | None) -> str:
        """A commit that an amend or a rebase is unlikely to drop."""
        checkout = self._captured.checkout
        if published and self._had and not (checkout.shallow_commits() or checkout.is_partial):
            return published  # or a new checkout would take every commit for unpushed
        fork = published and checkout.git.text("merge-base", head, published, ok=(0, 1))
        return fork or checkout.resolve(f"{head}~10") or checkout.resolve(f"{head}~1") or head

    def _extend(self, tip: str) -> bool:
        base = capture_commit(self._captured.checkout, tip, submodules=False)
        base = base.without_tags(but=self._captured.refs)
        scopes = tuple(scope for scope in self._ladder.scopes if scope != "all") or ("head",)
        seed, path = self._write(base, self._ladder._replace(scopes=scopes), self._on_chain())
        if seed.manifest.partial or not self._rests_on_chain(seed):
            return False
        if not seed.header.prerequisites:
            self._chain, self._is_cut = [], False
            self._is_squashed = seed.manifest.scope == "squashed"
        self._chain.append(Link(tip, path))
        self._is_cut |= bool(seed.manifest.shallow)
        return True

    def _on_chain(self) -> Thinness:
        tips = tuple(link.tip for link in self._chain)
        if not self._had:
            return Thinness(since=tips)
        since = (*reversed(tips), *self._had.since)
        return self._had._replace(since=since, checked_out=next(iter(since), None))

    def _rests_on_chain(self, seed: Seed) -> bool:
        return not self._is_cut or set(seed.header.prerequisites) <= set(self._on_chain().since)

    def _write(self, captured: Capture, ladder: Ladder, thinness: Thinness) -> tuple[Seed, Path]:
        with build_seed(captured, ladder, thinness) as seed:
            write_seed(seed, path := next(self._paths), self._progress)
        return seed, path
