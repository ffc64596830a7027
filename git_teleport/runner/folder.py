"""A job's directory, which is all that its runner and those who follow it share.

Whoever prepares it writes `spec`, and perhaps `seed`, `history/*`, `conversation` and
`variables`. `python -m git_teleport.runner DIRECTORY` can then be started at any time, on any
machine that sees it. The runner appends to `output`, obeys `cancel` and `controls`, and writes
`result` last.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.model.course import Course
from git_teleport.model.result import LOST, Result, parse_result
from git_teleport.runner.mailbox import Mailbox
from git_teleport.runner.output import OutputFile, open_own
from git_teleport.runner.provisions import Provisions
from git_teleport.units import MIB

if TYPE_CHECKING:
    from git_teleport.model.events import Control
    from git_teleport.model.job import JobSpec

RESULT_FILES = ("result.seed", "result.conversation", "result.preview")


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.name
        self.seed = path / "seed"
        self.history = path / "history"  # seeds that `seed` builds on, taken in name order
        self.outline = path / "outline"  # stands in for history that is late: see history_gate.py
        self.late_history = path / "late-history"  # its seed, on the machine that is to send it
        self.gate = path / "gate"
        self.arrivals = path / "arrivals"  # files of its view, for kept_files.py
        self.conversation = path / "conversation"
        self.output = path / "output"
        self.streams = OutputFile(self.output)
        self.controls = Mailbox(path / "controls")
        self.result_seed, self.result_conversation, self.result_preview = (
            path / name for name in RESULT_FILES
        )
        self.log = path / "log"  # of our own processes, should one crash
        self.runner_lock = path / "runner.lock"

    def prepare(self, spec: "JobSpec") -> None:
        disk.write_file(self.path / "spec", shapes.dumps(spec), durable=False)
        self.streams.create()

    def spec(self) -> "JobSpec":
        return parse_spec(self._read("spec"))

    def sibling(self, job_id: str) -> "Folder":
        """Another job of the same environment."""
        return Folder(self.path.parent / job_id)

    def provide(self, provisions: Provisions) -> None:
        if (path := self.path / "provisions").exists() or any(provisions):
            disk.write_file(path, shapes.dumps(provisions), durable=False)

    def provisions(self) -> Provisions:
        return shapes.from_json(Provisions, self._read("provisions") or {})

    def note_submodule_bases(self, file_ids: dict[str, str]) -> None:
        disk.write_file(self.path / "submodule-bases", shapes.dumps(file_ids), durable=False)

    def submodule_bases(self) -> dict[str, str]:
        """By their tips, the kept files with the history that its submodules' seeds build on."""
        return shapes.from_json(dict[str, str], self._read("submodule-bases") or {})

    def course(self) -> Course:
        try:
            return shapes.from_json(Course, self._read("course") or {})
        except (Failure, OSError, ValueError):  # the job could have written it
            return Course()

    def note_course(self, course: Course) -> None:
        with disk.replacing(self.path / "course", durable=False) as file:
            file.write(shapes.dumps(course))

    def withdraw(self) -> None:
        """Take back a job that has not started."""
        disk.remove(self.path)

    def leave_variables(self, variables: Mapping[str, str]) -> None:
        """For a runner that starts later. It deletes the file as it reads it."""
        disk.write_file(self.path / "variables", shapes.dumps(dict(variables)), durable=False)

    def take_variables(self) -> dict[str, str]:
        variables = shapes.from_json(dict[str, str], self._read("variables") or {})
        (self.path / "variables").unlink(missing_ok=True)
        return variables

    def deliver(self, mailbox: Mailbox, control: "Control", name: str | None = None) -> None:
        """One that comes too late is not kept, since it may be a password."""
        is_over = (self.path / "result").exists
        try:
            if not is_over():
                mailbox.put(control, name)
        except FileNotFoundError:  # the others are being deleted
            if not is_over():
                raise
        if is_over():
            disk.remove(mailbox.path)

    def cancel(self) -> None:
        with contextlib.suppress(FileNotFoundError, FileExistsError):
            open(self.path / "cancel", "x").close()

    @property
    def is_cancelled(self) -> bool:
        """Deleting a job's directory stops it too."""
        return os.path.lexists(self.path / "cancel") or not self.path.exists()

    def finish(self, result: Result) -> None:
        for spent in (self.path / "variables", self.outline, self.late_history, self.gate):
            disk.remove(spent)
        with disk.replacing(self.path / "result", durable=bool(result.start)) as file:
            file.write(shapes.dumps(result._replace(course=result.course or self.course())))
        disk.remove(self.controls.path)

    def result(self) -> Result | None:
        try:
            document = self._read("result")
            return None if document is None else parse_result(document)
        except Failure as failure:
            return Result.of_failure(failure)

    def ending(self) -> Result:
        """The result of a job whose runner is gone, whether or not it left one."""
        if not (result := self.result()):
            said = self.log.read_text(errors="replace").splitlines() if self.log.exists() else []
            summary = "its runner died before the job ended"
            result = Result(summary=summary, reason=LOST, notes=tuple(said[-1:]))
            self.finish(result := result._replace(course=self.course()))
        return result

    def has_runner(self) -> bool:
        return is_locked(self.runner_lock)

    def waiting(self) -> str | None:
        """Why it has yet to start, which may be unknown. None if it is in no queue."""
        reason = self._read("waiting")
        return reason if isinstance(reason, str) else None

    def note_waiting(self, reason: str | None) -> None:
        if reason is None:
            (self.path / "waiting").unlink(missing_ok=True)
        else:
            with disk.replacing(self.path / "waiting", durable=False) as file:
                file.write(shapes.dumps(reason))

    def late_refs(self) -> dict[str, str] | None:
        """Those that its checkout lacks while that is cut at its outline. None if it never was."""
        refs = self._read("late-refs")
        return None if refs is None else shapes.from_json(dict[str, str], refs)

    def note_late_refs(self, refs: Mapping[str, str]) -> None:
        with disk.replacing(self.path / "late-refs", durable=False) as file:
            file.write(shapes.dumps(refs))

    def history_verdict(self) -> str | None:
        """On late history: why it will not come. Empty once it has, and None until then."""
        verdict = self._read("history-verdict")
        return verdict if isinstance(verdict, str) else None

    def note_history_verdict(self, verdict: str) -> None:
        with disk.replacing(self.path / "history-verdict", durable=False) as file:
            file.write(shapes.dumps(verdict))

    def note_collected(self, *, is_stored: bool) -> None:
        """A client has the result. The log stays for the user's other machines."""
        (self.path / "collected").touch()
        for name in ("seed", "conversation", *(RESULT_FILES if is_stored else ())):
            disk.remove(self.path / name)

    def _read(self, name: str) -> object:
        try:
            with open_own(self.path / name) as file:
                return json.loads(file.read(16 * MIB))
        except FileNotFoundError:
            return None
        except (ValueError, RecursionError):
            raise Failure("bad_record", f"the job's {name} is damaged") from None


def parse_spec(document: object) -> "JobSpec":
    from git_teleport.model.job import JobSpec  # which `inbox` seldom needs
    from git_teleport.model.session import bad_record, parse_session

    try:
        spec = shapes.from_json(JobSpec, document)
    except ValueError as error:
        raise bad_record(error) from None
    return spec._replace(session=parse_session(shapes.dumps(spec.session)))


def jobs_home() -> Path:
    """Holds a folder for each job that this machine started or follows."""
    return disk.data_home() / "jobs"


def share(source: Path, target: Path) -> None:
    """Give several jobs one input."""
    try:
        os.link(source, target)
    except OSError:
        import shutil

        shutil.copyfile(source, target)


def is_locked(path: Path) -> bool:
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
