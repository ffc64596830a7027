"""The one place that runs git."""

import contextlib
import fcntl
import os
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Self

from git_teleport import caller
from git_teleport.errors import Failure

Argument = str | bytes | Path

# Hooks and aliases inherit these. Left set, they would aim git at the caller's repository, or
# overwrite its index, while we work in another.
LOCATING_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
# These would change what our own arguments mean.
_PARSING_VARIABLES = (
    "GIT_CONFIG",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
)
# The user's filters inherit whatever git is given, and may run git themselves. So nothing here
# may change how git talks: with GIT_FLUSH=0, git-annex waits for ever on its own pipes.
_QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1"}
# These run no filter, and would otherwise write once for each line.
_BUFFERED = ("rev-list", "check-attr", "check-ignore")
LARGE_BLOB = 32 << 20
# Git otherwise maps a whole pack, and holds any file of up to 512 MiB.
LOW_MEMORY = {
    "core.packedGitWindowSize": "16m",
    "core.packedGitLimit": "64m",
    "core.bigFileThreshold": str(LARGE_BLOB),
}


def unlocated_environment() -> dict[str, str]:
    """This process's environment, fit for a command that runs in another repository."""
    return {key: value for key, value in caller.environ().items() if key not in LOCATING_VARIABLES}


def with_config(
    environment: Mapping[str, str], entries: Iterable[tuple[str, str]]
) -> dict[str, str]:
    """The entries override every config file, for each git that starts in that environment."""
    extended = dict(environment)
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(entries, first):
        extended |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        extended["GIT_CONFIG_COUNT"] = str(number + 1)
    return extended


class GitFailed(Failure):
    def __init__(self, command: str, status: int, stderr: bytes) -> None:
        self.status = status
        self.stderr = stderr.decode(errors="replace").strip()
        lines = [line for line in self.stderr.splitlines() if line and not line.startswith("hint:")]
        full = "No space left on device" in self.stderr or "Out of diskspace" in self.stderr
        super().__init__(
            "disk_full" if full else "git_failed",
            f"git {command} failed" + ("" if lines else f" with status {status}"),
            hint="free some disk space and try again" if full else None,
            details=lines,
        )


class Process:
    """A running git command. Leaving its `with` block early stops it."""

    def __init__(self, name: str, popen: subprocess.Popen[bytes], stderr: IO[bytes]) -> None:
        self._name = name
        self._popen = popen
        self.stderr = stderr  # a file, which can be read while git runs

    @property
    def stdin(self) -> IO[bytes]:
        assert self._popen.stdin
        return self._popen.stdin

    @property
    def stdout(self) -> IO[bytes]:
        assert self._popen.stdout
        return self._popen.stdout

    def feed(self, chunks: Iterable[bytes]) -> None:
        """Stream to a command that says little until its input ends."""
        with contextlib.suppress(BrokenPipeError):  # `output` reports why git stopped reading
            for chunk in chunks:
                self.stdin.write(chunk)
                self.stdin.flush()

    def output(self, *, ok: tuple[int, ...] = (0,)) -> bytes:
        """Wait for the end, and return what has not been read."""
        with self:
            self._close_input()
            output = self.stdout.read() if self._popen.stdout else b""
            if (status := self._popen.wait()) not in ok:
                raise GitFailed(self._name, status, said_in(self.stderr))
            return output

    def stop(self) -> None:
        self._popen.terminate()  # not kill: git removes its lock files on SIGTERM
        self._close_input()
        if self._popen.stdout:
            self._popen.stdout.close()
        self._popen.wait()
        self.stderr.close()

    def _close_input(self) -> None:
        if self._popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._popen.stdin.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Git:
    """Runs git in one directory, with no hooks and without refreshing the index."""

    def __init__(
        self,
        cwd: Path | None = None,
        environment: Mapping[str, str] | None = None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        self.cwd = cwd or caller.named_directory()
        self.environment = dict(unlocated_environment() if environment is None else environment)
        for name in _PARSING_VARIABLES:
            self.environment.pop(name, None)
        self.settings = {"core.hooksPath": os.devnull} if settings is None else dict(settings)

    def with_environment(self, **variables: str) -> "Git":
        return Git(self.cwd, self.environment | variables, self.settings)

    def with_settings(self, settings: Mapping[str, str]) -> "Git":
        return Git(self.cwd, self.environment, {**self.settings, **settings})

    def start(
        self,
        command: str,
        *arguments: Argument,
        stdin: bytes | IO[bytes] | int = subprocess.DEVNULL,
        stdout: IO[bytes] | int = subprocess.PIPE,
    ) -> Process:
        """Start a command and return at once, so that several can run side by side."""
        # Unlike `-c`, `--config-env` allows "=" in a key, and keeps values off the command line.
        values = {f"GIT_TELEPORT_SETTING_{n}": v for n, v in enumerate(self.settings.values())}
        options = [
            f"--config-env={k}={name}" for k, name in zip(self.settings, values, strict=True)
        ]
        values |= {"GIT_FLUSH": "0"} if command in _BUFFERED else {}
        stderr = scratch_file()
        with _as_file(stdin) as source:
            try:
                popen = subprocess.Popen(
                    ["git", *options, command, *arguments],
                    cwd=self.cwd,
                    env=_QUIET | self.environment | values,
                    stdin=source,
                    stdout=stdout,
                    stderr=stderr,
                )
            except FileNotFoundError as error:
                if error.filename != "git":
                    raise
                raise Failure(
                    "no_git", "git is not on PATH", hint="install git 2.39 or later"
                ) from None
        return Process(command, popen, stderr)

    def run(
        self, command: str, *arguments: Argument, stdin: bytes = b"", ok: tuple[int, ...] = (0,)
    ) -> bytes:
        return self.start(command, *arguments, stdin=stdin or subprocess.DEVNULL).output(ok=ok)

    def text(
        self, command: str, *arguments: Argument, stdin: bytes = b"", ok: tuple[int, ...] = (0,)
    ) -> str:
        return os.fsdecode(self.run(command, *arguments, stdin=stdin, ok=ok)).removesuffix("\n")

    def succeeds(self, command: str, *arguments: Argument) -> bool:
        try:
            self.run(command, *arguments)
        except GitFailed:
            return False
        return True


def lines(items: Iterable[str]) -> bytes:
    """Input for a command that reads one item to a line."""
    return os.fsencode("".join(f"{item}\n" for item in items))


def nul_terminated(items: Iterable[bytes]) -> bytes:
    return b"".join(item + b"\0" for item in items)


def scratch_file() -> IO[bytes]:
    """A nameless file for a little data. Unlike a pipe, it never blocks its writer."""
    if hasattr(os, "memfd_create"):
        file: IO[bytes] = open(os.memfd_create("git-teleport"), "w+b")  # noqa: SIM115
    else:
        import tempfile

        file = tempfile.TemporaryFile()  # noqa: SIM115
    fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)  # so that no writer overwrites another
    return file


def said_in(file: IO[bytes]) -> bytes:
    """A process's children may outlive it, and go on moving the offset that they share with us."""
    return os.pread(file.fileno(), 1 << 16, 0)


@contextlib.contextmanager
def _as_file(stdin: bytes | IO[bytes] | int) -> Iterator[IO[bytes] | int]:
    if not isinstance(stdin, bytes):
        yield stdin
        return
    with scratch_file() as file:
        file.write(stdin)
        file.seek(0)
        yield file
