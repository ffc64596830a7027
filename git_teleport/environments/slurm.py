"""A Slurm cluster. Its login node is a host like any other, or else this machine."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from git_teleport.environments import sbatch as options
from git_teleport.environments.ssh import SERVE, SshEnvironment, shielded
from git_teleport.shapes import Json

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Submitted


class SlurmEnvironment(SshEnvironment):
    def destination(self) -> str:
        return super().destination() if self._is_remote else "this machine"

    def sbatch_options(self) -> list[str]:
        return options.arguments(shlex.split(self.place.settings.get("sbatch", "")))

    def submit(self, batch: "Batch") -> "Submitted":
        submitted = super().submit(batch)
        for departure in batch.departures:
            departure.job.queued.touch()
        return submitted

    def close(self) -> None:
        if self._connection and not self._is_remote:
            self._connection.close()  # not killed, for it may have jobs to take back
            self._connection = None
        super().close()

    @property
    def _is_remote(self) -> bool:
        return "host" in self.place.settings

    def _wishes(self) -> Json:
        directory = self.place.settings.get("directory")
        return {"slurm": {"options": self.sbatch_options(), "directory": directory}}

    def _runner(self, *, interactive: bool) -> list[str]:
        if self._is_remote:
            return super()._runner(interactive=interactive)
        package = str(Path(__file__).parents[2])
        return [*shielded(shlex.quote(sys.executable)), "-I", "-c", SERVE, package]
