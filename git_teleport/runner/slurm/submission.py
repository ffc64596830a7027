"""A job's folder as the login node sees it: its runner is wherever Slurm puts it."""

import contextlib
import os
import shlex
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.model.course import Course
from git_teleport.model.result import LOST, Result, parse_result
from git_teleport.model.status import Status
from git_teleport.runner import admission, interpreter
from git_teleport.runner.folder import Folder
from git_teleport.runner.mirror import HOME_VARIABLE, checkouts_home
from git_teleport.runner.output import open_own
from git_teleport.runner.slurm import endings, warning
from git_teleport.runner.slurm.controller import Controller, QueueEntry
from git_teleport.units import KIB

_SOONEST, _LATEST = 0.25, 30.0  # seconds between questions to the controller
_FIRST_QUESTION = 2.0
_EPILOG = 15.0  # how long a result waits for Slurm to explain it
_FILE_CACHES = 90.0  # how long a file that a node wrote may take to show here


class Submission(Folder):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._name = f"teleport-{path.name}"
        self._number, self._verdict = path / "number", path / "verdict"
        self._withdrawn = path / "withdrawn"  # unlike `cancel`, never written for a signal
        # A later follower may be started from a shell that knows another cluster, or none.
        saved = self._read("controller")
        self._controller = shapes.from_json(Controller, saved) if saved else Controller.here()
        self._entry: QueueEntry | None = None
        self._phase: tuple[bool, bool, bool] | None = None
        self._changed_at = self._asked_at = time.time()
        self._is_told_to_stop = False
        self._ended_at: float | None = None

    def submit(self, options: Sequence[str], variables: Mapping[str, str]) -> None:
        """It may get a node at once, but runs nothing before `release`."""
        (self.path / "held").touch()
        self.leave_variables(variables)
        disk.write_file(self.path / "controller", shapes.dumps(self._controller), durable=False)
        runner = shlex.join(
            [*interpreter.command("runner.slurm.node", isolated=True), str(self.path)]
        )
        script = (
            f"#!/bin/sh\nexport {HOME_VARIABLE}={shlex.quote(str(checkouts_home()))}\n"
            # Until the runner can pass a warning on.
            f"trap '' {' '.join(warning.PASSED_ON)}\nexec {runner}\n"
        )
        log = str(self.log).replace("%", "%%")
        ours = [f"--job-name={self._name}", f"--output={log}", "--open-mode=append"]
        number = self._controller.submit([*self._with_dependency(options), *ours], script)
        disk.write_file(self._number, number.encode(), durable=False)

    def release(self) -> None:
        (self.path / "held").unlink()

    def withdraw(self) -> None:
        self.cancel()  # for a node that sees `held` go before the rest
        super().withdraw()
        with contextlib.suppress(Failure):
            self._controller.cancel(self._name)

    def cancel(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._withdrawn.touch()
        super().cancel()

    def run_on_node(self, command: Sequence[str]) -> None:
        """Within the job's allocation, on our own streams, with the folder as its argument."""
        self._controller.run_step(self._number.read_text(), [*command, str(self.path)])

    def waiting(self) -> str | None:
        if self._has_started:
            return None
        why = self._entry.reason if self._entry and self._entry.state == "PENDING" else "None"
        if why == "Dependency" and (after := self.spec().context.after):
            return admission.for_job(after)
        return "" if why == "None" else why

    def course(self) -> Course:
        number = self._number.read_text() if self._number.exists() else None
        return super().course()._replace(slurm_id=number)

    def has_runner(self) -> bool:
        """Files tell of the usual course. The controller is asked ever less while none changes."""
        now, result = time.time(), self.result()
        if self._verdict.exists() or (result and self._is_undisturbed(result)):
            return False
        phase = (self._has_started, bool(result), self._withdrawn.exists())
        if phase != self._phase:
            self._phase, self._changed_at = phase, now
        started, _, withdrawn = phase
        quiet = now - self._changed_at
        if result and (quiet > _EPILOG or endings.state_in(self._said())):
            return False
        pause = min(max(quiet / 2, _SOONEST if result or withdrawn else _FIRST_QUESTION), _LATEST)
        if now - self._asked_at < pause:
            time.sleep(min(quiet / 100, 0.5 if started else 2))  # the file server is shared too
            return True
        since, self._asked_at = max(self._asked_at, now - pause), now
        if withdrawn and not result:
            self._stop(started)
        if (jobs := self._controller.listing(self.path.parent, since + 0.001).jobs) is None:
            return True  # jobs outlive a controller's outage
        self._entry = entry = jobs.get(self._name)
        if entry and started and entry.state.startswith(("PENDING", "REQUEUE", "SPECIAL_EXIT")):
            self._entry = entry._replace(state="REQUEUED")
        elif entry and entry.state not in endings.FINAL_STATES:
            return True
        self._ended_at = self._ended_at or now
        is_coming = entry and entry.state == "COMPLETED" and not result
        return bool(is_coming) and now - self._ended_at < _FILE_CACHES

    def ending(self) -> Result:
        """Slurm forgets, and another of the user's machines may ask much later."""
        if self._verdict.exists():
            return parse_result(self._read(self._verdict.name))
        result = self._judged()._replace(course=self.course())
        with contextlib.suppress(OSError):
            disk.write_file(self._verdict, shapes.dumps(result), durable=False)
        return result

    def _judged(self) -> Result:
        if (own := self.result()) and self._is_undisturbed(own):
            return own
        # This stops a node that was wrongly given up, and makes NFS read the directory afresh.
        was_disturbed = self.is_cancelled
        if not own:
            super().cancel()
            (self.path / "variables").unlink(missing_ok=True)
            own = self.result()
            if own and own.status == Status.COMPLETED and not was_disturbed:
                return own
        result = endings.verdict(
            own,
            self._entry.state if self._entry else self._accounted_state(),
            self._said(),
            started=self._has_started,
            withdrawn=self._withdrawn.exists(),
        )
        after = self.spec().context.after if result.reason in ("scancel", LOST) else None
        if (
            after
            and not self._has_started
            and (earlier := Submission(self.path.parent / after))._has_failed()
        ):
            return admission.without_predecessor(after, earlier.result())
        if result.reason in ("requeued", "preempted", "node_failure"):
            with contextlib.suppress(Failure):
                self._controller.cancel(self._name)
        if not own and (checkout := self.path / "checkout").exists():
            note = f"its files are in '{os.fsdecode(checkout.read_bytes())}' on the cluster"
            result = result._replace(notes=(*result.notes, note))
        return result

    def note_collected(self, *, is_stored: bool) -> None:
        """A node that was given up may yet write its result, which would be the only copy."""
        own = self.result()
        if not self._has_started or (own and own.start == self.ending().start):
            super().note_collected(is_stored=is_stored)

    @property
    def _has_started(self) -> bool:
        return (self.path / "started").exists()

    def _with_dependency(self, options: Sequence[str]) -> list[str]:
        """Slurm holds it, so that it takes no node meanwhile, and drops it if the other fails."""
        after = self.spec().context.after
        if not after or (earlier := Submission(self.path.parent / after)).result():
            return list(options)
        theirs = [each.partition("=")[2] for each in options if each.startswith("--dep")][-1:]
        wanted = ",".join([*theirs, f"afterok:{earlier.course().slurm_id}"])
        return [*options, f"--dependency={wanted}", "--kill-on-invalid-dep=yes"]

    def _has_failed(self) -> bool:
        if own := self.result():
            return own.status != Status.COMPLETED or self.is_cancelled
        entry = (self._controller.listing(self.path.parent, time.time() - _LATEST).jobs or {}).get(
            self._name
        )
        return not entry or entry.state in endings.FINAL_STATES

    def _is_undisturbed(self, result: Result) -> bool:
        """A command may exit 0 on Slurm's SIGTERM, and any failure may be for lack of memory."""
        return result.status in (Status.COMPLETED, Status.TIMED_OUT) and not self.is_cancelled

    def _stop(self, started: bool) -> None:
        # Signalled alone, a runner keeps the processes that gather the job's changes.
        gently = started and not (self._entry and self._entry.state in ("SUSPENDED", "STOPPED"))
        if not (gently and self._is_told_to_stop):
            with contextlib.suppress(Failure):
                self._controller.cancel(
                    self._name, *(("--batch", "--signal=TERM") if gently else ())
                )
                self._is_told_to_stop = True

    def _accounted_state(self) -> str:
        if not self._number.exists():
            return ""
        return self._controller.accounted_state(self._name, self._number.read_text())

    def _said(self) -> str:
        """The end of what Slurm and the runner wrote. The command's output is not there."""
        with contextlib.suppress(OSError), open_own(self.log) as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - 64 * KIB))
            return file.read().decode(errors="replace")
        return ""
