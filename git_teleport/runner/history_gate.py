"""Letting a job run before its history has come, without its ever getting a wrong answer.

To the runner the checkout is a shallow one, made from the job's `outline`. The job is shown the
repository as it will be: not shallow, and with all its refs. What those lack is to come from an
alternate whose own list of alternates is a FIFO. Git and libgit2 open that before they look for
an object, and so wait until we let them go. A reader that did not would find objects missing.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.result import Result
from git_teleport.model.status import Status
from git_teleport.repo.checkout import Checkout, shallow_in
from git_teleport.repo.git import lines
from git_teleport.runner.folder import Folder
from git_teleport.runner.mailbox import Mailbox
from git_teleport.runner.process import Exit, Invocation, Launch
from git_teleport.runner.shallow import set_shallow
from git_teleport.seed.restore.unpack import Base

NO_HISTORY = "its history had not come yet, so git may have missed objects"
_POLL = 0.05
_MOST_KNOCKS = 200


class _Patience:
    """How long one command waits: without end, unless it is being stopped and has work to save."""

    def __init__(self, should_stop: Callable[[], str | None], grace: float) -> None:
        self._should_stop, self._grace = should_stop, grace
        self._stopped_at: float | None = None

    def watch_for_stop(self) -> str | None:
        if why := self._should_stop():
            self._stopped_at = time.monotonic()
        return why

    def is_over(self, *, is_in_vain: bool) -> bool:
        if self._stopped_at is None:
            return False
        return is_in_vain or time.monotonic() > self._stopped_at + self._grace / 2


class HistoryGate:
    """It does nothing until `guard` is called."""

    def __init__(self, folder: Folder, root: Path) -> None:
        self._folder = folder
        self._alternate = root / "awaited"  # it stays, since copies of the repository name it
        self._checkout: Checkout | None = None
        self._has_yielded = False
        self.cut_at: str | None = None

    def outline_for(self, checkout: Checkout, head: str) -> Base | None:
        """Where no gate can be made, this waits for the history instead."""
        folder = self._folder
        with contextlib.suppress(OSError):
            if checkout.has_ref_files:
                os.mkfifo(folder.gate, 0o600)
                folder.gate.unlink()
                return Base(head, lambda: disk.chunks_of(folder.outline))
        while not folder.is_cancelled and folder.history_verdict() is None:
            time.sleep(_POLL)
        return None

    def guard(self, checkout: Checkout, head: str, refs: Mapping[str, str]) -> None:
        """`refs` are by name, as their files have them. Git sets none that lacks its object."""
        self._checkout, self.cut_at = checkout, head
        self._folder.note_late_refs(refs)

    def around(self, launch: Launch) -> Launch:
        """It is shut only while a job's own processes run. Nothing would free the runner's git."""

        def gated(
            invocation: Invocation,
            write: Callable[[bytes], None],
            controls: Mailbox,
            should_stop: Callable[[], str | None],
        ) -> Exit:
            if not (checkout := self._checkout):
                return launch(invocation, write, controls, should_stop)
            patience = _Patience(should_stop, invocation.time_to_stop)
            with as_it_will_be(self._folder, checkout.git_dir) as pretence:
                with self._barred(checkout, patience):
                    ended = launch(invocation, write, controls, patience.watch_for_stop)
                if self._folder.history_verdict() == "":
                    pretence.pop_all()
                    self._checkout = None
            return ended

        return gated

    def explained(self, ending: Result) -> Result:
        if ending.status == Status.CANCELLED and (why := self._folder.history_verdict()):
            failure = Failure("missing_base", f"its history could not be taken in: {why}")
            return Result.of_failure(failure)
        return ending._replace(notes=(*ending.notes, NO_HISTORY)) if self._has_yielded else ending

    @contextlib.contextmanager
    def _barred(self, checkout: Checkout, patience: _Patience) -> Iterator[None]:
        link = disk.private_directory(self._alternate / "info") / "alternates"
        own = checkout.objects_dir / "info/alternates"
        borrowed, done = own.read_bytes(), threading.Event()
        os.mkfifo(self._folder.gate, 0o600)
        link.unlink(missing_ok=True)
        link.symlink_to(self._folder.gate)  # which goes with the job, should its runner die
        # It comes first, so that the others are listed only afterwards.
        disk.write_file(own, lines([str(self._alternate)]) + borrowed, durable=False)
        keeper = threading.Thread(target=self._keep, args=(link, patience, done))
        keeper.start()
        try:
            yield
        finally:
            done.set()
            keeper.join()
            with contextlib.suppress(OSError):  # the job may have deleted its repository
                if own.exists():
                    disk.write_file(own, borrowed, durable=False)

    def _keep(self, link: Path, patience: _Patience, done: threading.Event) -> None:
        folder = self._folder
        while (verdict := folder.history_verdict()) != "" and not done.wait(_POLL):
            if verdict and not folder.is_cancelled:
                folder.cancel()
            if patience.is_over(is_in_vain=bool(verdict)):
                self._has_yielded = True
                break
        link.unlink(missing_ok=True)
        for _ in range(_MOST_KNOCKS):  # a reader may have been on its way in
            with contextlib.suppress(OSError):
                os.close(os.open(folder.gate, os.O_WRONLY | os.O_NONBLOCK))
            if done.wait(_POLL):
                break
        folder.gate.unlink(missing_ok=True)


def as_it_will_be(folder: Folder, git_dir: Path) -> contextlib.ExitStack:
    """Until that is closed, a job's repository is not cut at its outline, and has all its refs."""
    cut, head = shallow_in(git_dir), folder.spec().session.work.head
    with contextlib.ExitStack() as pretence:
        set_shallow(git_dir, cut - {head})
        pretence.callback(set_shallow, git_dir, cut)
        for name, value in (folder.late_refs() or {}).items():
            disk.write_file(git_dir / name, content := lines([value]), durable=False)
            pretence.callback(_remove_if_unchanged, git_dir / name, content)
        return pretence.pop_all()


def _remove_if_unchanged(path: Path, content: bytes) -> None:
    with contextlib.suppress(OSError):
        if path.read_bytes() == content:
            path.unlink()
