"""The history that a host has, and the seeds that give it what a job's own builds on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from git_teleport.environments.batch import Batch
from git_teleport.errors import Failure
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.create import Ladder
from git_teleport.seed.pack.stored import packed_size
from git_teleport.units import MIB

_WORTH_FOLLOWING = MIB


class HostHistory:
    """`tips` and `shallow` are as its greeting has them. `base` is the commit that it needs."""

    def __init__(
        self, batch: Batch, base: str, tips: Sequence[str], shallow: Sequence[str]
    ) -> None:
        self._batch, self._base, objects = batch, base, batch.captured.objects
        self._cut = set(objects.among("commit", shallow))
        # Those that are here too, newest first.
        self.commits, self.trees = objects.among("commit", tips), objects.among("tree", tips)[:2]

    def seeds(self) -> Iterator[Path]:
        """Each is for a host that cannot use the one before. There are none if it lacks nothing."""
        batch, base, known = self._batch, self._base, self.commits
        if whole := self._past_cuts():
            yield whole
        elif base not in known:
            trees = tuple(batch.captured.objects.commit(tip).tree for tip in known[:2])
            if batch.from_source:
                yield batch.history(base, Thinness(since=known, remote=True, trees=trees))
            if known:
                yield batch.history(base, Thinness(since=known, trees=trees))
            yield batch.history(base, Thinness())

    def outline(self, history: Path) -> Path | None:
        """A seed of the files alone, if it pays to start on that and have `history` follow."""
        batch, checkout = self._batch, self._batch.captured.checkout
        is_whole = not (batch.from_source or checkout.is_partial or checkout.shallow_commits())
        spared = history.stat().st_size - _WORTH_FOLLOWING
        if self.commits or self._cut or not is_whole or spared < 0:
            return None
        outline = batch.history(self._base, Thinness(), Ladder(("squashed",), None))
        return outline if 2 * outline.stat().st_size < spared else None

    def _past_cuts(self) -> Path | None:
        """All of the history, if an earlier job left the host less than this one is to have."""
        batch, ladder = self._batch, self._batch.ladder
        objects, checkout = batch.captured.objects, batch.captured.checkout
        cut = self._cut - checkout.shallow_commits()
        if not cut or checkout.is_partial or "head" not in ladder.scopes:
            return None
        if ladder.max_size is not None and packed_size(checkout) > ladder.max_size:
            return None
        if not cut.difference(objects.commits(cut, [self._base])):  # they are all on other lines
            return None
        try:
            return batch.history(self._base, Thinness(), ladder._replace(scopes=("head",)))
        except Failure as failure:
            if failure.code != "too_large":
                raise
            return None
