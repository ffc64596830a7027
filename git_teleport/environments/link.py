"""One connection to a host. It launches jobs, and then becomes the channel to one."""

import contextlib
import functools
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Self

from git_teleport import caller, shapes
from git_teleport.environments.channel import Attachment, Channel, Report, Waiting
from git_teleport.environments.history_upload import HistoryUpload
from git_teleport.environments.shell import Shell
from git_teleport.model.events import Control, dump_event
from git_teleport.model.result import parse_result
from git_teleport.repo.git import said_in, scratch_file
from git_teleport.repo.shared_ssh import dismiss
from git_teleport.runner import frames
from git_teleport.runner.folder import RESULT_FILES, Folder, jobs_home
from git_teleport.runner.output import on_stream
from git_teleport.shapes import Json


class HostLink:
    def __init__(self, shell: Shell, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._shell, self._files = shell, [writer, reader]
        self._process: subprocess.Popen[bytes] | None = None
        self.descriptors = (reader.fileno(), writer.fileno())
        self.line = frames.Frames(reader, writer)
        self.unanswered = 0
        self._unsaid: frames.Greeting | None = None

    @classmethod
    def opened(cls, shell: Shell, greeting: frames.Greeting, *, interactive: bool) -> Self:
        """Returns at once. `answer` waits for the host."""
        link = cls.started(shell, interactive=interactive)
        link._unsaid = greeting
        with contextlib.suppress(frames.Hangup):  # `answer` says why
            if shell.prelude:
                link.line.write(shell.prelude)
            else:
                link._greet()
        return link

    def _greet(self) -> None:
        if greeting := self._unsaid:
            self._unsaid = None
            self.line.send("hello", **shapes.to_json(greeting))

    @classmethod
    def started(cls, shell: Shell, *, interactive: bool) -> Self:
        pipe, stderr = subprocess.PIPE, scratch_file()
        command = shell.host_command(interactive=interactive)
        usual = signal.pthread_sigmask(signal.SIG_BLOCK, shell.blocked_signals)  # it inherits that
        try:
            process = subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=stderr,
                cwd=caller.named_directory(),
                env=caller.environ(),
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, usual)
        assert process.stdin and process.stdout
        link = cls(shell, process.stdout, process.stdin)
        link._process = process
        link._files.append(stderr)
        return link

    @classmethod
    def inherited(cls, shell: Shell, descriptors: Sequence[int]) -> Self:
        return cls(shell, open(descriptors[0], "rb"), open(descriptors[1], "wb"))

    def answer(self) -> Json:
        with self.explaining():
            self.line.await_greeting()
            self._greet()
            return self.line.receive()

    def tell(self, kind: str, **fields: object) -> None:
        """Without waiting. Should it fail, the host obeys no more, and the next `ask` raises."""
        with self.explaining():
            self.line.send(kind, b"", **fields)
        self.unanswered += 1

    def ask(self, kind: str, **fields: object) -> Json:
        self.tell(kind, **fields)
        return self.last_answer()

    def last_answer(self) -> Json:
        answer: Json = {}
        with self.explaining():
            while self.unanswered:
                answer = self.line.receive()
                self.unanswered -= 1
        return answer

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except frames.Hangup:
            if not self._process:
                raise
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            said = said_in(self._files[-1]).decode(errors="replace").splitlines()[-5:]
            raise self._shell.explain(self._process.returncode, said) from None

    def abandon(self) -> None:
        """For one that has not answered, and may be asking for a password."""
        if self._process:
            dismiss(self._process, self._shell.shared)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(0.5)
            self._process.kill()
        self.close()

    def close(self) -> None:
        """The host goes when its input ends, which is when no process holds this any more."""
        for file in self._files:
            with contextlib.suppress(OSError):
                file.close()
        if self._process:
            reap(self._process)


class LinkChannel(Channel):
    def __init__(self, link: HostLink, job_id: str) -> None:
        self._link, self._line, self._id = link, link.line, job_id
        self._unconfirmed: deque[Callable[[], None]] = deque()
        self._is_following = threading.Event()
        self._upload: HistoryUpload | None = None
        self.descriptors = link.descriptors

    def receive(self, offset: int) -> Iterator[Report]:
        line = self._line
        with self._link.explaining():
            try:
                with contextlib.suppress(FileNotFoundError):
                    self._upload = HistoryUpload(Folder(jobs_home() / self._id).late_history, line)
                offer = self._upload and self._upload.offer
                line.send("follow", id=self._id, offset=offset, history=offer)
            finally:
                self._is_following.set()
            while (frame := line.receive())["kind"] != "result":
                if frame["kind"] == "file" and frame.get("name") in RESULT_FILES:
                    yield Attachment(frame["name"], line.payload(frame))
                elif frame["kind"] == "waiting":
                    yield frames.parsed(Waiting, frame)
                elif frame["kind"] == "needs_history" and self._upload:
                    self._upload.start(frames.parsed(int, frame.get("offset")))
                elif frame["kind"] == "delivered":
                    self._unconfirmed.popleft()()
                else:
                    for chunk in line.payload(frame):
                        yield on_stream(chunk, is_stderr=bool(frame.get("is_stderr")))
        yield parse_result(frame.get("result"))

    def send(self, control: Control, name: str, delivered: Callable[[str], None]) -> None:
        self._is_following.wait()
        self._unconfirmed.append(functools.partial(delivered, name))
        self._line.send("control", name=name, event=dump_event(control))

    def cancel(self) -> None:
        self._is_following.wait()
        self._line.send("cancel")

    def acknowledge(self, *, is_stored: bool) -> None:
        self._line.send("collected", is_stored=is_stored)

    def close(self) -> None:
        if self._upload:
            self._upload.close(then=self._link.close)
        else:
            self._link.close()


def reap(process: subprocess.Popen[bytes]) -> None:
    """It may outlive us. Should it not, a caller of the API must not be left with a zombie."""
    if process.poll() is None:
        threading.Thread(target=process.wait, daemon=True).start()
