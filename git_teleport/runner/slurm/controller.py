"""Slurm's commands. Jobs are known to them by name, since their numbers get used again."""

import contextlib
import fnmatch
import os
import shutil
import subprocess
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk, shapes
from git_teleport.errors import Failure

_PATIENCE = 120
# A job inherits sbatch's environment, and any variable may hold a token, so only these pass.
# That also keeps SQUEUE_PARTITION and the like from hiding a job.
_INHERITED = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TZ", "LANG", "LC_ALL", "LC_CTYPE"),
    *("XDG_*_HOME", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "MODULEPATH", "MODULESHOME"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH"),
    *("SLURM_CONF", "SLURM_CONF_SERVER"),
    *("SBATCH_ACCOUNT", "SBATCH_PARTITION", "SBATCH_QOS", "SBATCH_RESERVATION"),
)


class QueueEntry(NamedTuple):
    number: str
    state: str
    reason: str = ""


class Listing(NamedTuple):
    asked_at: float
    jobs: dict[str, QueueEntry] | None  # None if the controller did not answer


class Controller(NamedTuple):
    environment: dict[str, str]  # which also says where Slurm is

    @classmethod
    def here(cls) -> "Controller":
        names = (name for pattern in _INHERITED for name in fnmatch.filter(os.environ, pattern))
        return cls({name: os.environ[name] for name in names})

    def problems(self, options: Sequence[str], *, rehearse: bool) -> list[Failure]:
        """A rehearsal fails while nodes are down, when a real job would wait for them."""
        if missing := [name for name in ("sbatch", "squeue", "scancel") if not shutil.which(name)]:
            message = f"{os.uname().nodename} has no {' or '.join(missing)} on its PATH"
            return [Failure("no_slurm", message, hint="name the cluster's login node as the host")]
        try:
            if rehearse:
                self.submit([*options, "--test-only"], "#!/bin/sh\n")
        except Failure as failure:
            return [failure]
        return []

    def submit(self, options: Sequence[str], script: str) -> str:
        """Returns the job's number."""
        ours = ("--parsable", "--no-requeue", "--export=ALL")
        return self._run("sbatch", *options, *ours, script=script).strip().partition(";")[0]

    def cancel(self, name: str, *options: str) -> None:
        self._run("scancel", f"--user={os.getuid()}", f"--name={name}", *options)

    def run_step(self, number: str, command: Sequence[str]) -> None:
        """Become a step on the job's first node, which is where its script runs."""
        options = ("--overlap", "--nodes=1", "--ntasks=1", "--relative=0", "--mpi=none")
        step = ["srun", f"--jobid={number}", *options, "--unbuffered", "--quiet", *command]
        os.chdir("/")
        os.execvpe("srun", step, self.environment)

    def listing(self, home: Path, since: float) -> Listing:
        """The user's jobs, as of `since` or later. All who follow one here share an answer."""
        # One for each login node, whose clock and lock it relies on, and for each cluster.
        cluster = [self.environment.get(name) for name in ("SLURM_CONF", "SLURM_CONF_SERVER")]
        saved = home / f"squeue-{os.uname().nodename}-{zlib.crc32(shapes.dumps(cluster)):08x}"
        with disk.locked(saved.with_name(f"{saved.name}.lock")):
            with contextlib.suppress(OSError, ValueError):
                if (
                    since
                    <= (found := shapes.loads(Listing, saved.read_bytes())).asked_at
                    <= time.time()
                ):
                    return found
            found = Listing(time.time(), self._queue())
            with contextlib.suppress(OSError):
                disk.write_file(saved, shapes.dumps(found), durable=False)
            return found

    def accounted_state(self, name: str, number: str) -> str:
        """Of a job that the controller has forgotten. Many clusters keep no such record."""
        for source in (["--allocations"], ["--completion"]):
            with contextlib.suppress(Failure):
                rows = self._run(
                    "sacct", *source, "-nP", f"--jobs={number}", "--format=JobName,State"
                )
                for found, _, state in (row.partition("|") for row in reversed(rows.splitlines())):
                    if found == name:
                        return state.partition(" ")[0]  # as in "CANCELLED by 1000"
        return ""

    def _queue(self) -> dict[str, QueueEntry] | None:
        everything = ("--all", "--states=all", f"--user={os.getuid()}")
        try:
            text = self._run("squeue", *everything, "--noheader", "--format=%j|%i|%T|%r")
        except Failure:
            return None
        rows = (line.split("|", 3) for line in text.splitlines())
        return {row[0]: QueueEntry(*row[1:]) for row in rows if len(row) == 4}

    def _run(self, *command: str, script: str = "") -> str:
        try:
            done = subprocess.run(
                command,
                input=os.fsencode(script),
                capture_output=True,
                cwd="/",
                env=self.environment,
                timeout=_PATIENCE,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Failure("slurm", f"{command[0]} failed: {error}", hint="see 'sinfo'") from None
        if done.returncode:
            raise Failure(
                "slurm",
                f"{command[0]} failed",
                hint="check the options against 'sinfo' and the cluster's limits",
                details=done.stderr.decode(errors="replace").splitlines()[-5:],
            )
        return done.stdout.decode(errors="replace")
