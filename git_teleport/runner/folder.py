"""A job's directory, which is all that its runner and those who follow it share.

Whoever prepares it writes `order`, `seed`, and perhaps `history/*`, `conversation` and
`variables`. `python -m git_teleport.runner DIRECTORY` can then be started at any time, on any
machine that sees it. The runner appends to `output`, obeys `cancel`, and writes `result` last.
"""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.jobs.order import Order, parse_order
from git_teleport.model.result import LOST, Result, parse_result
from git_teleport.units import MIB

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.004, 0.1


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.seed = path / "seed"
        self.history = path / "history"  # seeds that `seed` builds on, taken in name order
        self.conversation = path / "conversation"
        self.output = path / "output"
        self.result_seed = path / "result.seed"
        self.result_conversation = path / "result.conversation"
        self.log = path / "log"  # of our own processes, should one crash
        self.runner_lock = path / "runner.lock"

    def prepare(self, order: Order) -> None:
        disk.write_file(self.path / "order", shapes.dumps(order), durable=False)
        self.output.touch(mode=0o600)

    def order(self) -> Order:
        return parse_order(self._read("order"))

    def leave_variables(self, variables: Mapping[str, str]) -> None:
        """For a runner that starts later. It deletes the file as it reads it."""
        disk.write_file(self.path / "variables", shapes.dumps(dict(variables)), durable=False)

    def take_variables(self) -> dict[str, str]:
        variables = shapes.from_json(dict[str, str], self._read("variables") or {})
        (self.path / "variables").unlink(missing_ok=True)
        return variables

    def cancel(self) -> None:
        with contextlib.suppress(FileNotFoundError, FileExistsError):
            open(self.path / "cancel", "x").close()

    @property
    def is_cancelled(self) -> bool:
        """Deleting a job's directory stops it too."""
        return os.path.lexists(self.path / "cancel") or not self.path.exists()

    def finish(self, result: Result) -> None:
        (self.path / "variables").unlink(missing_ok=True)
        with disk.replacing(self.path / "result", durable=bool(result.start)) as file:
            file.write(shapes.dumps(result))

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
            self.finish(result)
        return result

    def has_runner(self) -> bool:
        return is_locked(self.runner_lock)

    def waiting(self) -> str | None:
        """Why it has yet to start, which may be unknown. None if it is in no queue."""
        return None

    def forget(self) -> None:
        """Its result is safe elsewhere."""
        disk.remove(self.path)

    def tail(
        self, goes_on: Callable[[], bool], offset: int = 0, *, pauses: bool = True
    ) -> Iterator[bytes]:
        """The output as it grows, with an empty chunk before each pause."""
        with open_own(self.output) as file:
            file.seek(offset)
            pause = _SHORTEST_PAUSE
            while True:
                is_last = not goes_on()
                for chunk in disk.read_chunks(file):
                    pause = _SHORTEST_PAUSE
                    yield chunk
                if is_last:
                    return
                yield b""
                time.sleep(pause if pauses else 0)
                pause = min(pause * 1.02, _LONGEST_PAUSE)

    def _read(self, name: str) -> object:
        try:
            with open_own(self.path / name) as file:
                return json.loads(file.read(16 * MIB))
        except FileNotFoundError:
            return None
        except (ValueError, RecursionError):
            raise Failure("bad_record", f"the job's {name} is damaged") from None


def open_own(path: Path) -> BinaryIO:
    """A confined job can write its folder, so a link there must not lead a reader outside."""
    flags = os.O_NOFOLLOW | os.O_NONBLOCK
    return open(path, "rb", opener=lambda name, usual: os.open(name, usual | flags))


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
