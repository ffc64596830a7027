"""Sending a host each submodule's history once, as a seed that later jobs' seeds build on."""

import contextlib
import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.environments.batch import Batch
from git_teleport.errors import Failure
from git_teleport.seed.assemble import Thinness
from git_teleport.seed.capture.capture import Capture, capture_commit
from git_teleport.seed.create import Ladder

_MOST_RESENT = 100  # commits, after which a submodule gets a new base


class _SentBase(NamedTuple):
    tip: str
    extent: str  # a digest of its tags, and of where it is cut short
    file_id: str = ""


class SubmoduleBases:
    """Making one sends nothing. `place` and `has` are as for `ViewFiles`."""

    def __init__(self, batch: Batch, place: str, has: Callable[[str], bool]) -> None:
        name = hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
        self._memory = batch.captured.checkout.shared_state / f"cache/jobs/{name}.submodules"
        self._batch, self._recalled = batch, list[_SentBase]()
        self._bases: dict[_SentBase, Path | None] = {}  # with the seeds that are new
        with contextlib.suppress(OSError, ValueError, TypeError):
            sent = (_SentBase(*each) for each in json.loads(self._memory.read_bytes()))
            self._recalled = [each for each in sent if has(each.file_id)]
        is_squashed = batch.ladder.scopes == ("squashed",)
        self.thinnesses = {} if is_squashed else self._within(batch.captured)

    def send(self, put: Callable[[Path], str]) -> dict[str, str]:
        """`put` hands a file over, and returns its id. Returns the bases' ids, by their tips."""
        sent = [b._replace(file_id=put(new)) if new else b for b, new in self._bases.items()]
        if any(self._bases.values()):
            with contextlib.suppress(OSError):
                disk.write_file(self._memory, json.dumps(sent).encode(), durable=False)
        return {base.tip: base.file_id for base in sent}

    def _within(self, captured: Capture) -> dict[bytes, Thinness]:
        found = {}
        for path, _, inner, _ in captured.submodules:
            tip = self._base_for(inner)
            since, below = (tip,) if tip else (), self._within(inner)
            found[path] = Thinness(since=since, checked_out=tip, submodules=below)
        return found

    def _base_for(self, inner: Capture) -> str | None:
        if not (head := inner.snapshot.head) or inner.checkout.is_partial:
            return None
        tags = sorted((n, ref.oid) for n, ref in inner.refs.items() if n.startswith("refs/tags/"))
        extent = ascii([tags, sorted(inner.checkout.shallow_commits())])
        wanted = _SentBase(head, hashlib.sha256(extent.encode()).hexdigest())
        base = next((each for each in self._recalled if _serves(each, wanted, inner)), wanted)
        if twin := next((each for each in self._bases if each.tip == base.tip), None):
            return twin.tip if twin.extent == base.extent else None
        try:
            self._bases[base] = None if base.file_id else self._written(inner, head)
        except Failure:  # the job's own seed may yet be squashed, or else will say what is wrong
            return None
        return base.tip

    def _written(self, inner: Capture, head: str) -> Path:
        whole = capture_commit(inner.checkout, head, submodules=False)
        batch = self._batch._replace(captured=whole)
        return batch.work(Thinness(), Ladder(("head",), batch.ladder.max_size)).path


def _serves(base: _SentBase, wanted: _SentBase, inner: Capture) -> bool:
    objects = inner.objects
    if base.extent != wanted.extent or not objects.among("commit", [base.tip]):
        return False
    is_ancestor = not objects.commits([base.tip], [wanted.tip])
    return is_ancestor and len(objects.commits([wanted.tip], [base.tip])) <= _MOST_RESENT
