"""A host reached through the user's own ssh. One connection launches a job and follows it."""

import contextlib
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

from git_teleport import disk
from git_teleport.environments.base import (
    Environment,
    Follower,
    git_problems,
    repository_label,
)
from git_teleport.errors import Failure
from git_teleport.jobs.state import Job, Place
from git_teleport.model.result import parse_result
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import scratch_file
from git_teleport.runner import frames
from git_teleport.shapes import Json
from git_teleport.units import KIB

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Submitted
    from git_teleport.seed.assemble import Thinness

_INSTALLED = '"$HOME"/.local/share/git-teleport/runner'
SERVE = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from git_teleport.runner.host import serve; serve()"
)
_START = (
    f'r={_INSTALLED}; if [ -x "$r/python" ]; then exec "$r/python" -I -c "{SERVE}" "$r"; fi; '
    'PATH="$PATH:$HOME/.local/bin"; exec git-teleport worker --stdio'
)
_INSTALL = (
    f'set -e; r={_INSTALLED}; for p in python3 python3.14 python3.13 python3.12 python3.11 ""; do '
    '"$p" -c "import sys; assert sys.version_info >= (3, 11)" 2>/dev/null && break; done; '
    '[ "$p" ] || { echo "it has no Python 3.11 or later" >&2; exit 1; }; '
    'umask 077; rm -rf "$r.new"; mkdir -p "$r.new"; tar -xzf - -C "$r.new"; '
    'ln -s "$("$p" -c "import sys; print(sys.executable)")" "$r.new/python"; '
    'rm -rf "$r"; mv "$r.new" "$r"'
)
_DESTINATION = re.compile(r"(ssh://)?([\w.+-]+@)?(\w[\w.-]*|\[[0-9a-fA-F:.]+\])(?(1)(:\d+)?/?)")
_WORTH_KEEPING = 128 * KIB
_UNREACHABLE, _NOT_FOUND = 255, 127


class SshEnvironment(Environment):
    def __init__(self, place: Place) -> None:
        super().__init__(place)
        self._connection: _Connection | None = None
        self._tips: list[str] = []

    def destination(self) -> str:
        host = self.place.settings.get("host", self.place.name)
        if host.startswith("-") or not _DESTINATION.fullmatch(host):
            hint = "give [USER@]HOST or ssh://[USER@]HOST[:PORT]"
            raise Failure("bad_host", f"'{host}' does not name an ssh host", hint=hint)
        return host

    def begin(self, checkout: Checkout | None) -> None:
        label = repository_label(checkout) if checkout else None
        self._connection = self._connect(label, interactive=True, checking=True)

    def check(self) -> list[Failure]:
        try:
            self._connection = self._connection or self._connect(
                None, interactive=True, checking=True
            )
            hello = self._connection.greeting()
        except Failure as failure:
            return [failure]
        self._tips = [
            tip for tip in map(str, hello.get("tips") or ()) if re.fullmatch("[0-9a-f]+", tip)
        ]
        problems = git_problems(str(hello.get("git") or ""), f"'{self.destination()}'")
        problems += map(frames.failure_in, hello.get("problems") or ())
        if hello.get("protocol") != frames.PROTOCOL:
            message = f"its runner is version {hello.get('version')}, which this one cannot use"
            problems.append(Failure("version_mismatch", message, hint=self._how_to_install()))
        return problems

    def submit(self, batch: "Batch") -> "Submitted":
        from git_teleport.environments.batch import Submitted
        from git_teleport.seed.assemble import Thinness

        assert self._connection
        line, snapshot = self._connection.line, batch.captured.snapshot
        # A paused operation names commits off HEAD's history, so its seed stands alone.
        base = None if snapshot.operation else snapshot.head
        with self._connection.explaining():
            sent = self._send_history(batch, base) if base and base not in self._tips else 0
            trees = self._known(batch, "tree")[:2] if base else ()
            shipment = batch.work(Thinness(since=(base,) if base else (), trees=trees))
            sent += line.send_file("seed", shipment.path, batch.progress)
            # So that large uncommitted files cross once. Credentials are not left on the host.
            if (
                base
                and shipment.seed.size > _WORTH_KEEPING
                and not batch.departures[0].order.withheld
            ):
                line.send("keep")
                line.receive()
            if batch.conversation:
                from git_teleport.agents.conversation import repack_for_any_python

                repack_for_any_python(batch.conversation.path, path := batch.scratch / "for-host")
                sent += line.send_file("conversation", path, batch.progress)
            for departure in batch.departures:
                line.send("start", order=departure.order, variables=dict(batch.variables))
                line.receive()
            line.send("launched")
            line.receive()
        return Submitted(shipment, sent, leans_on_host=bool(trees))

    def follower(self, job: Job, batch: "Batch") -> Follower:
        connection, self._connection = self._connection, None
        return _Relay(job, connection) if connection else self.reconnect(job, interactive=True)

    def reconnect(self, job: Job, *, interactive: bool) -> Follower:
        connection = self._connect(None, interactive=interactive)
        connection.greeting()
        return _Relay(job, connection)

    def close(self) -> None:
        if self._connection:
            self._connection.process.kill()
            self._connection.close()
            self._connection = None

    def install(self) -> None:
        """Copy this package to the host. As a runner it needs only Python and git there."""
        import tarfile

        package = Path(__file__).parents[1]
        with scratch_file() as archive:
            with tarfile.open(fileobj=archive, mode="w:gz") as tar:
                for path in sorted(package.rglob("*.py")):
                    tar.add(path, path.relative_to(package.parent))
            archive.seek(0)
            command = self._ssh(_INSTALL, interactive=True)
            done = subprocess.run(command, stdin=archive, capture_output=True)
        if done.returncode:
            raise Failure(
                "install_failed",
                f"the runner could not be installed on '{self.destination()}'",
                hint="install git-teleport there yourself, and name it with --runner",
                details=done.stderr.decode(errors="replace").splitlines(),
            )

    def _send_history(self, batch: "Batch", tip: str) -> int:
        assert self._connection
        line, sent = self._connection.line, 0
        *hopeful, last = self._thinnesses(batch)
        for thinness in (*hopeful, last):
            sent += line.send_file("history", batch.history(tip, thinness).path, batch.progress)
            line.send("history")
            try:
                line.receive()
                break
            except Failure as failure:
                if thinness is last or isinstance(failure, frames.Hangup):
                    raise
        return sent

    def _known(self, batch: "Batch", kind: str) -> tuple[str, ...]:
        """The host's tips of that kind which are here too, newest first."""
        objects, length = batch.captured.objects, len(batch.captured.checkout.empty_tree)
        described = ((tip, objects.describe(tip)) for tip in self._tips if len(tip) == length)
        return tuple(tip for tip, found in described if found and found[0] == kind)

    def _thinnesses(self, batch: "Batch") -> Iterator["Thinness"]:
        """From what the host is hoped to have or get, to nothing at all."""
        from git_teleport.seed.assemble import Thinness

        objects = batch.captured.objects
        known = self._known(batch, "commit")
        trees = tuple(objects.commit(tip).tree for tip in known[:2])
        if batch.from_source:
            yield Thinness(since=known, remote=True, trees=trees)
        if known:
            yield Thinness(since=known, trees=trees)
        yield Thinness()

    def _connect(
        self, repository: str | None, *, interactive: bool, checking: bool = False
    ) -> "_Connection":
        wishes, command = self._wishes(), self._runner(interactive=interactive)
        connection = _Connection(command, self.destination(), self._how_to_install())
        with contextlib.suppress(frames.Hangup):  # `greeting` says why
            connection.line.send("hello", repository=repository, checking=checking, **wishes)
        return connection

    def _wishes(self) -> Json:
        """What else the host is told in the greeting."""
        return {}

    def _runner(self, *, interactive: bool) -> list[str]:
        runner = self.place.settings.get("runner")
        return self._ssh(f"{runner} worker --stdio" if runner else _START, interactive=interactive)

    def _ssh(self, script: str, *, interactive: bool) -> list[str]:
        program = os.environ.get("GIT_SSH_COMMAND") or self.place.settings.get("sshCommand")
        program = program or shlex.quote(os.environ.get("GIT_SSH") or "ssh")
        options = ["-T", "-oServerAliveInterval=15", "-oConnectTimeout=20"]
        options += [] if interactive else ["-oBatchMode=yes"]
        return [*shielded(program), *options, self.destination(), f"sh -c {shlex.quote(script)}"]

    def _how_to_install(self) -> str:
        return f"run 'git teleport env add --install {self.place.name} {self.destination()}'"


def shielded(program: str) -> list[str]:
    """It starts at the terminal, where it may prompt, and must outlive that and its keys."""
    return ["/bin/sh", "-c", f'trap "" HUP INT QUIT TSTP; exec env {program} "$@"', "ssh"]


class _Connection:
    def __init__(self, command: list[str], host: str, how_to_install: str) -> None:
        self._host, self._how_to_install, self._stderr = host, how_to_install, scratch_file()
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._stderr)
        assert self.process.stdin and self.process.stdout
        self._files: list[IO[bytes]] = [self.process.stdin, self.process.stdout, self._stderr]
        self.line = frames.Frames(self.process.stdout, self.process.stdin)

    def greeting(self) -> Json:
        with self.explaining():
            self.line.await_greeting()
            return self.line.receive()

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except frames.Hangup:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(5)
            self._stderr.seek(0)
            said = self._stderr.read(1 << 16).decode(errors="replace").splitlines()[-5:]
            if self.process.returncode == _NOT_FOUND and "git-teleport" in "".join(said):
                message = f"'{self._host}' has no runner"
                raise Failure("no_runner", message, hint=self._how_to_install) from None
            if self.process.returncode == _UNREACHABLE:
                message, hint = f"'{self._host}' cannot be reached", f"make 'ssh {self._host}' work"
            else:
                message, hint = f"the runner on '{self._host}' stopped", self._how_to_install
            raise Failure("unreachable", message, hint=hint, details=said) from None

    def close(self) -> None:
        for file in self._files:
            with contextlib.suppress(OSError):
                file.close()


class _Relay(Follower):
    def __init__(self, job: Job, connection: _Connection) -> None:
        self._job, self._connection = job, connection

    def follow(self) -> None:
        job, line = self._job, self._connection.line
        with open(job.output, "ab") as output:
            line.send("follow", id=job.id, offset=output.tell())
            with self.passing_on_cancel(job, lambda: line.send("cancel")):
                while (frame := line.receive())["kind"] != "result":
                    if frame["kind"] == "file" and frame.get("name") in frames.RESULT_FILES:
                        with disk.replacing(job.path / frame["name"]) as file:
                            line.copy(frame, file)
                    elif frame["kind"] == "waiting":
                        self._note_waiting(frame.get("reason"))
                    else:
                        line.copy(frame, output)
        job.finish(parse_result(frame.get("result")))
        with contextlib.suppress(frames.Hangup):
            line.send("forget")

    def _note_waiting(self, reason: object) -> None:
        if reason is not None:
            disk.write_file(self._job.queued, str(reason).encode(), durable=False)
        elif self._job.queued.exists():
            from git_teleport.jobs.reconcile import record_running

            self._job.queued.unlink()
            record_running(self._job)

    def close(self) -> None:
        self._connection.close()
