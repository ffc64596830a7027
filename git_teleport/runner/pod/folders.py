"""A job's folder as each kind of container sees it."""

import contextlib
import re
from pathlib import Path

from git_teleport.model.result import LOST, Result
from git_teleport.model.status import Status
from git_teleport.runner.folder import Folder, is_locked
from git_teleport.runner.pod.layout import OUT_OF_MEMORY, SIGNALLED

_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


class PodFolder(Folder):
    """In the job's own Pod, whose keeper sees to it that there is a result."""

    def has_runner(self) -> bool:
        return self.path.exists() and not (self.path / "result").exists()

    def waiting(self) -> str | None:
        return super().waiting() or (None if self.has_started else "")

    @property
    def has_started(self) -> bool:
        return (self.path / "started").exists()

    def claim_start(self) -> bool:
        """Only one caller ever can, however many Pods the cluster makes."""
        try:
            (self.path / "started").mkdir()
        except (FileExistsError, FileNotFoundError):
            return False
        return True

    def loss(self) -> Result:
        """The result of one whose container is gone. It cannot start afterwards."""
        if self.claim_start():
            return Result(summary="its Pod ended before it started", reason=LOST)
        return Result(summary="its runner died before the job ended", reason=LOST)


class RunnersFolder(PodFolder):
    """In the job's container."""

    def signalled(self) -> None:
        if not self.is_cancelled:
            (self.path / SIGNALLED).touch()
            self.cancel()

    def finish(self, result: Result) -> None:
        if result.status == Status.CANCELLED and (self.path / SIGNALLED).exists():
            summary = "its Pod was stopped, and the cluster does not say why"
            result = result._replace(status=Status.FAILED, reason=SIGNALLED, summary=summary)
        elif result.status == Status.FAILED and _has_run_out_of_memory():
            result = result._replace(reason=OUT_OF_MEMORY, summary="it ran out of memory")
        super().finish(result)


class DeskFolder(PodFolder):
    """At a desk. A client follows a job there only when that is to have no Pod any more."""

    def has_runner(self) -> bool:
        return is_locked(self.runner_lock)

    def ending(self) -> Result:
        if not self.result():
            result = self.loss()
            if self.course().checkout:
                note = f"its files are on the volume; see 'git teleport cp {self.id}:. DIRECTORY'"
                result = result._replace(notes=(note,))
            self.finish(result)
        return super().ending()


def _has_run_out_of_memory() -> bool:
    """Whether the kernel has killed a process of this container, and spared the rest."""
    for counter in _OOM_COUNTERS:
        with contextlib.suppress(OSError):
            return bool(re.search(r"^oom_kill [1-9]", Path(counter).read_text(), re.M))
    return False
