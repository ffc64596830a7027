"""The pack entries for a stretch of history.

History that git has packed is settled: it is listed once and remembered as a layer. What is newer
or unpushed, and may yet be amended, is walked on every run.
"""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable, Mapping

from git_teleport import disk
from git_teleport.repo.git import lines
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.reader import MissingObject
from git_teleport.seed.pack.copying import Copier, copied
from git_teleport.seed.pack.encoding import Encoding, Segment, held_segment
from git_teleport.seed.pack.large_edits import LargeEdits
from git_teleport.seed.pack.listing import TooLarge, list_objects
from git_teleport.seed.pack.memory import Layer, LayerSummary, Memory, Reach
from git_teleport.seed.pack.small_edits import small_segment
from git_teleport.seed.pack.stored import StoredPacks, split_oids
from git_teleport.seed.pack.walk import Walk
from git_teleport.units import MIB

MOST_RECENT_COMMITS = 256
_MOST_ENCODED_TO_REMEMBER = 64 * MIB
_NOTHING = Layer(LayerSummary(Reach(frozenset()), 0, (), True))


class HistoryEntries:
    """Raises TooLarge as soon as stored sizes show that it is over `limit`.

    Open files are left on `stack`, which must outlive the segments. `tags` gives the commit of
    each tag in `reach`.
    """

    def __init__(
        self,
        objects: ObjectStore,
        reach: Reach,
        scope: str,
        limit: int | None,
        stack: contextlib.ExitStack,
        had_trees: Iterable[str],
        tags: Mapping[str, str | None],
        unpushed: Collection[str],
    ) -> None:
        self._objects, self._checkout = objects, objects.checkout
        self._reach, self._scope, self._limit, self._stack = reach, scope, limit, stack
        self._tags = tags
        self._unsettled = set(unpushed) if len(unpushed) <= MOST_RECENT_COMMITS else set()
        self._memory = Memory(self._checkout)
        self._segments: list[Segment] = []
        self._layer = _NOTHING
        # Our walker stops only where the repository itself is shallow.
        self._can_walk = reach.shallow == self._checkout.shallow_commits() and not reach.partial

        recent = objects.commits(reach.tips, reach.hidden) if reach.hidden else []
        self.prerequisites = self._boundary(recent, reach.tips) if reach.hidden else []
        if not reach.hidden or len(recent) > MOST_RECENT_COMMITS:
            self._packs = stack.enter_context(StoredPacks(self._checkout))
            self._layer = self._settled_layer()
            recent = self._recent(self._layer.summary.reach, reach.tips)
        self.walk = Walk(objects, self._layer.has, thin=bool(reach.hidden))
        self.had_trees = [tree for tree in had_trees if self._assume(tree)]
        self.walk.add_commits(recent, reach.shallow)
        self._bases = [*self._boundary(recent, ()), *self.had_trees]
        self.large_edits = LargeEdits(objects, stack)
        self._encoded: Callable[[], Segment] | None = None

    def add_tags(self, tags: Iterable[str]) -> None:
        """Completes the history. What `walk` finds afterwards is the caller's to encode."""
        for oid in tags:
            self.walk.add_tag(oid)
        self._encoded = self.start_encoding(self._bases)

    def start_encoding(self, bases: list[str], *options: str) -> Callable[[], Segment]:
        """Of what `walk` has found since the last time. The arguments are an Encoding's."""
        listed = self.large_edits.encode(self.walk.take(), bases)
        if segment := small_segment(self._objects, listed, self.walk.forerunners):
            return lambda: segment
        return self._stack.enter_context(
            Encoding(self._objects.checkout, listed, bases, *options)
        ).result

    def segments(self) -> list[Segment]:
        assert self._encoded
        return [*self._segments, self._encoded()]

    def _assume(self, tree: str) -> bool:
        """Walk a tree that the reader has, only to leave its objects out."""
        if not self.prerequisites:
            return False
        try:
            self.walk.add_tree(tree, [self._objects.commit(self.prerequisites[0]).tree])
        except MissingObject:  # pruned here
            return False
        return all(map(self._objects.describe, self.walk.discard()))

    def _recent(self, settled: Reach, tips: frozenset[str]) -> list[str]:
        return self._objects.commits(tips, settled.tips | settled.hidden)

    def _boundary(self, commits: list[str], tips: Iterable[str]) -> list[str]:
        """The commits just outside `commits`, newest first."""
        edge = list(tips)
        for oid in reversed(commits):
            edge += [] if oid in self._reach.shallow else self._objects.commit(oid).parents
        inside = set(commits)
        return [oid for oid in dict.fromkeys(edge) if oid not in inside]

    def _settled_layer(self) -> Layer:
        reach = self._packed_reach() if self._can_walk else self._reach
        if not (reach.tips or reach.others):
            return _NOTHING._replace(summary=_NOTHING.summary._replace(reach=reach))
        older = self._recall(reach)
        if (
            older
            and self._has_packs(older.summary)
            and reach.others - older.summary.reach.others <= self._tags.keys()
            and len(self._recent(older.summary.reach, reach.tips)) <= MOST_RECENT_COMMITS
        ):
            self._add_segments(older, held_segment(older.encoded_entries, older.encoded))
            return older
        try:
            return self._build(reach, older)
        except TooLarge as error:
            bound = LayerSummary(reach, error.at_least, tuple(self._packs.by_checksum), False)
            if not older:
                self._memory.save(f"{self._scope}_over", Layer(bound))
            raise

    def _packed_reach(self) -> Reach:
        packed, pending, seen = set(), list(self._reach.tips), set(self._reach.tips)
        while pending:
            if self._is_settled_commit(oid := pending.pop()):
                packed.add(oid)
            elif oid not in self._reach.shallow:
                parents = set(self._objects.commit(oid).parents) - seen
                seen |= parents
                pending += parents
        others = (oid for oid in self._reach.others if self._is_settled(oid, packed))
        return self._reach._replace(tips=frozenset(packed), others=frozenset(others))

    def _is_settled_commit(self, oid: str) -> bool:
        """With a bitmap, listing again after an amend costs less than leaving a few entries out."""
        if oid in self._unsettled:
            return bytes.fromhex(oid) in (self._packs.with_bitmap or ())
        return oid in self._packs

    def _is_settled(self, oid: str, packed: set[str]) -> bool:
        """A fresh clone's pack can be copied in one piece only if its tags are wanted too."""
        if oid not in self._tags:
            return True
        return oid in self._packs and (self._tags[oid] is None or self._tags[oid] in packed)

    def _recall(self, reach: Reach) -> Layer | None:
        """The largest remembered layer that holds nothing unwanted."""
        for summary, path in sorted(
            self._memory.summaries(self._scope), key=lambda each: -each[0].size
        ):
            is_over = self._limit is not None and summary.size > self._limit
            if not (summary.is_complete or is_over) or not self._is_within(summary.reach, reach):
                continue
            if is_over and self._has_packs(summary):
                raise TooLarge(summary.size)
            if summary.is_complete and (layer := self._memory.load(path)):
                return layer
        return None

    def _is_within(self, old: Reach, new: Reach) -> bool:
        if not (self._can_walk and old[2:] == new[2:] and old.others <= new.others):
            return old == new and not new.partial  # a partial clone gains objects as it is used
        # A rewritten history drops old tips, and a gc then deletes them.
        moved = old.tips - new.tips
        return all(map(self._objects.describe, moved)) and not self._objects.commits(
            moved, new.tips
        )

    def _has_packs(self, summary: LayerSummary) -> bool:
        return self._packs.by_checksum.keys() >= set(summary.packs)

    def _build(self, reach: Reach, older: Layer | None) -> Layer:
        known = set(split_oids(older.oids, self._packs.oid_size)) if older else set()
        hidden = reach.hidden | (older.summary.reach.tips if older else frozenset())
        copier = Copier(self._packs)
        may_fit = self._limit is None or self._packs.size <= self._limit
        prepare = functools.partial(
            copier.prepare, for_most=bool(reach.tips) and may_fit and not reach.hidden
        )
        shallow_file = disk.temporary_name(self._checkout.shared_state)
        try:
            git = self._checkout.git
            if not self._can_walk:
                disk.write_file(shallow_file, lines(reach.shallow), durable=False)
                git = git.with_environment(GIT_SHALLOW_FILE=str(shallow_file))
            revisions = [*sorted(reach.tips | reach.others), *(f"^{oid}" for oid in hidden)]
            wanted = list_objects(git, self._packs, revisions, known, self._limit, reach, prepare)
        finally:
            shallow_file.unlink(missing_ok=True)
        copy = copier.plan(wanted)
        rest = dict.fromkeys((oid.hex() for oid in copy.rest), b"")
        # Without paths to pair them by, a wider search finds little more.
        encoding = Encoding(self._checkout, rest, self.prerequisites, "--window=2")
        self._stack.enter_context(encoding)
        encoded = encoding.result()
        packs = tuple({block.pack for block in copy.blocks})
        layer = Layer(
            LayerSummary(reach, copy.size + encoded.size, packs, True),
            copy.wanted,
            copy.blocks,
            copy.entries,
        )
        self._add_segments(layer, encoded)
        if encoded.size <= _MOST_ENCODED_TO_REMEMBER and not reach.partial:
            held = b"".join(encoded.chunks())
            self._memory.save(
                self._scope, layer._replace(encoded=held, encoded_entries=encoded.entries)
            )
        return layer

    def _add_segments(self, layer: Layer, encoded: Segment) -> None:
        """Bases go before the deltas on them, which git needs when it completes a thin pack."""
        size = layer.summary.size - encoded.size
        copy = Segment(layer.copied_entries, size, lambda: copied(self._packs, layer.blocks))
        self._segments += [encoded, copy]
