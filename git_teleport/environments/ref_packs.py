"""Sending a job's refs, and only those objects that the far end was not sent before.

A pack of refs is laid out as a bundle. Its header lists the refs that differ from the earlier
packs of its chain, a deleted one with the null id. Its objects are what they need besides those
packs and the job's own history.
"""

import contextlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.environments.batch import Batch
from git_teleport.environments.ref_choice import chosen_refs
from git_teleport.repo.git import LOW_MEMORY, lines
from git_teleport.seed.bundle import Header

_LONGEST_CHAIN = 8


class _Chain(NamedTuple):
    file_ids: Sequence[str] = ()
    refs: dict[str, str] = {}  # noqa: RUF012 (never mutated) as the packs add up to
    commits: Sequence[str] = ()  # that those name
    bases: Sequence[str] = ()  # the commits whose history the packs leave out


class RefPacks:
    """Making one sends nothing. `memory` has the chain that was last sent."""

    def __init__(
        self, batch: Batch, memory: Path, has: Callable[[str], bool], known: Sequence[str]
    ) -> None:
        self._captured = captured = batch.captured
        self._memory = memory
        self._new: Path | None = None
        self._chain = self._recalled = _Chain()
        if batch.ladder.scopes == ("squashed",) or not captured.snapshot.head:
            return
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._recalled = _Chain(*json.loads(self._memory.read_bytes()))
        chain, bases = self._recalled, [*captured.snapshot.commits, *known]
        refs = chosen_refs(batch, chain.refs)
        commits = sorted({captured.refs[name].commit or "" for name in refs})
        if not refs:
            return
        is_full = refs != chain.refs and len(chain.file_ids) >= _LONGEST_CHAIN
        if is_full or not (self._serves(chain, commits, bases) and all(map(has, chain.file_ids))):
            chain = _Chain()
        if refs != chain.refs:
            self._new = disk.temporary_name(batch.scratch)
            self._write(self._new, chain.refs, refs, bases)
        self._chain = _Chain(chain.file_ids, refs, commits, bases)

    @property
    def refs(self) -> dict[str, str]:
        return self._chain.refs

    def send(self, put: Callable[[Path], str]) -> tuple[str, ...]:
        if self._new:
            self._chain = self._chain._replace(file_ids=[*self._chain.file_ids, put(self._new)])
        if self._chain.refs and self._chain != self._recalled:
            with contextlib.suppress(OSError):
                disk.write_file(self._memory, json.dumps(self._chain).encode(), durable=False)
        return tuple(self._chain.file_ids)

    def _serves(self, chain: _Chain, commits: Sequence[str], bases: Sequence[str]) -> bool:
        """It holds no commit that has since been dropped, and rests on none."""
        objects = self._captured.objects
        dropped, moved = set(chain.commits) - set(commits), set(chain.bases) - set(bases)
        if not all(map(objects.describe, dropped | moved)):
            return False
        if dropped and objects.commits(dropped, [*commits, *bases]):
            return False
        lost = objects.commits(moved, bases) if moved else []
        return not lost or len(objects.commits(moved, [*bases, *chain.commits])) == len(lost)

    def _write(
        self, path: Path, old: dict[str, str], refs: dict[str, str], bases: Sequence[str]
    ) -> None:
        checkout, had = self._captured.checkout, [*bases, *old.values()]
        changes = dict.fromkeys(old.keys() - refs.keys(), checkout.null_oid)
        changes = dict(sorted(changes.items() | (refs.items() - old.items())))
        new = sorted(set(refs.values()) - set(had))
        hidden = (f"^{oid}" for oid in had if new and self._captured.objects.describe(oid))
        options = ("--stdout", "--quiet", "--revs", "--delta-base-offset")
        # A partial clone may lack the objects that thin deltas would be made against.
        gaps = "--missing=allow-promisor" if checkout.is_partial else "--thin"
        with open(path, "wb") as file:
            file.write(Header(checkout.object_format, (), changes).to_bytes())
            file.flush()
            git, revisions = checkout.git.with_settings(LOW_MEMORY), lines([*new, *hidden])
            git.start("pack-objects", *options, gaps, stdin=revisions, stdout=file).output()
