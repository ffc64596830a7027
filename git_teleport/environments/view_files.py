"""The files of a job's view. They go only to where it runs, and stay there for later jobs."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from git_teleport.environments.annexed import Annexed
from git_teleport.environments.batch import Batch
from git_teleport.environments.ref_packs import RefPacks
from git_teleport.model.job import JobSpec


class ViewFiles:
    """Making one sends nothing, and warns of what the job will not see.

    `place` names the far end, `has` says if it still has a file, and `known` are commits there.
    """

    def __init__(
        self, batch: Batch, place: str, has: Callable[[str], bool], known: Sequence[str] = ()
    ) -> None:
        memory = batch.captured.checkout.shared_state / "cache/jobs"
        name = hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
        self._refs = RefPacks(batch, memory / f"{name}.refs", has, known)
        self._annexed = Annexed(batch, memory / f"{name}.annexed", has)
        self.tags = {name for name in self._refs.refs if name.startswith("refs/tags/")}

    def send(self, specs: Sequence[JobSpec], put: Callable[[Path], str]) -> list[JobSpec]:
        """`put` hands a file over, and returns its id. Returns the jobs, which now name them."""
        view = specs[0].context.view._replace(
            ref_file_ids=self._refs.send(put), annexed=self._annexed.send(put)
        )
        needs = ("view",) if view.file_ids else ()  # or it would run on pointers, with no refs
        return [
            JobSpec(
                session._replace(
                    session_context=session.session_context._replace(view=view),
                    requires=tuple(dict.fromkeys((*session.requires, *needs))),
                ),
                events,
            )
            for session, events in specs
        ]
