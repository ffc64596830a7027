"""One ssh connection for all that a command does on a host, kept for the next few minutes.

OpenSSH does the sharing: whichever ssh comes first leaves a master behind, and the rest go through
its socket. Anything else, and any configuration that has its own view on sharing, is left alone.
"""

import contextlib
import os
import re
import shlex
import signal
import stat
import subprocess
import time
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from git_teleport import caller
from git_teleport.processes import ProcessTable
from git_teleport.repo.git import said_in, scratch_file

PERSIST_SETTING, USUAL_PERSIST = "teleport.sshPersist", 180.0
_UNKEPT = 120  # seconds, should the command be killed before it can close the connection
_TRUSTED = 30  # seconds for which ssh's configuration is taken not to have changed
_NO_VIEW = {"controlmaster": ["false"], "controlpath": None, "controlpersist": ["no"]}
# `ssh -G` shows these as it does the defaults.
_REFUSAL = re.compile(r'(?im)^\s*control(master|path|persist)[\s=]+"?(no|false|none)\b')
_DEBIANS_DEFAULT = {"batchmode": ["yes"], "serveraliveinterval": ["300"]}
_OWN_OPTION = re.compile(r"(?i:control(master|path|persist))|\s-[46ACMTaknqtvx]*S")
_HARMLESS = ("batchmode", "connecttimeout", "serveraliveinterval", "serveralivecountmax")
_FORWARDS = ("localforward", "remoteforward", "dynamicforward", "forwardagent", "forwardx11")
_CREDENTIALS = ("HOME", "SSH_AUTH_SOCK", "KRB5CCNAME")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_TOKENS = {"%h": "hostname", "%n": "host", "%p": "port", "%r": "user"}
_SHELLS_OWN = re.compile(r"GIT_.*|LC_ALL|_|OLDPWD|SHLVL")
_Settings = dict[str, list[str]]


class SshCall(NamedTuple):
    command: str  # for the shell, as in GIT_SSH_COMMAND
    destination: tuple[str, ...]  # the host, after any options that go with it
    cwd: Path | None = None

    def start(self, *options: str, stdout: int, stderr: int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            ["/bin/sh", "-c", f'exec {self.command} "$@"', "sh", *options, *self.destination],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            cwd=self.cwd or caller.named_directory(),
            env=caller.environ(),
        )


class SharedConnection:
    """Give ssh its `options`, before any others."""

    def __init__(self, call: SshCall, socket: Path, persist: float, settings: _Settings) -> None:
        self._call, self._socket, self._persist = call, socket, persist
        self._opener: subprocess.Popen[bytes] | None = None
        self.options = [
            "-oControlMaster=auto",
            f"-oControlPath={socket}",
            f"-oControlPersist={max(1, round(persist or _UNKEPT))}",
            "-oSendEnv=GIT_PROTOCOL",  # a master passes on only what it would send itself
            # If the network has gone, so does the master, and whoever waits on it connects anew.
            *_unless_set(settings, {"ServerAliveInterval": 5}),
        ]

    @property
    def is_up(self) -> bool:
        return self._socket.exists()

    def open(self) -> None:
        """Start the handshake, and return at once. `wait` must come before any use."""
        if not (self._opener or self.is_up):
            self._said = scratch_file()
            self._opener = self._call.start(
                *self.options, "-N", stdout=subprocess.DEVNULL, stderr=self._said.fileno()
            )

    def wait(self) -> list[str]:
        """Why it could not be opened, if so. Trying again would ask for the password again."""
        if not (opener := self._opener):
            return []
        while opener.poll() is None and not self.is_up:
            time.sleep(0.002)
        if opener.returncode != 255:
            return []
        self._opener = None
        with self._said as said:
            return said_in(said).decode(errors="replace").splitlines() or ["ssh failed"]

    def close(self) -> None:
        """Sessions that are still running, such as a job's, go on."""
        if opener := self._opener:
            self._opener = None
            dismiss(opener, self)
            opener.wait()
            self._said.close()
        if not self._persist and self.is_up:
            quiet = subprocess.DEVNULL
            self._call.start("-S", str(self._socket), "-Ostop", stdout=quiet, stderr=quiet).wait()


def dismiss(client: subprocess.Popen[bytes], shared: SharedConnection | None) -> None:
    """It may be asking for a password, or its child for a jump host's. SIGTERM restores the echo.

    Once the shared connection is up, that child carries it.
    """
    if client.poll() is None:
        children = () if shared and shared.is_up else ProcessTable().descendants([client.pid])
        for pid in (client.pid, *children):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGTERM)


class _Scope:
    def __init__(self) -> None:
        self.name = os.urandom(8).hex()  # so that no other command finds what is not to be kept
        self.by_call: dict[tuple[SshCall, float], tuple[float, SharedConnection | None]] = {}
        self.by_socket: dict[Path, SharedConnection] = {}


_scope: ContextVar[_Scope | None] = ContextVar("ssh_scope", default=None)


@contextlib.contextmanager
def one_command() -> Iterator[None]:
    """Connections that are not to be kept last as long as the outermost of these."""
    if _scope.get():
        yield
        return
    token = _scope.set(scope := _Scope())
    try:
        yield
    finally:
        _scope.reset(token)
        for connection in [*scope.by_socket.values()]:
            with contextlib.suppress(OSError):
                connection.close()


def ssh_command(configured: str | None) -> str:
    """The one that git would run, given core.sshCommand."""
    variables = caller.environ()
    command = variables.get("GIT_SSH_COMMAND") or configured
    return command or shlex.quote(variables.get("GIT_SSH") or "ssh")


def takes_options(command: str) -> bool:
    """Whether it is ssh itself, and no wrapper or pipeline."""
    with contextlib.suppress(ValueError, IndexError):
        is_ssh = os.path.basename(shlex.split(command)[0]) == "ssh"
        return is_ssh and not re.search(r"[;|&#<>\n]", command)
    return False


def default_timeouts(call: SshCall, **seconds: int) -> list[str]:
    """As options, less those that the user has set. An option would override the configuration."""
    return _unless_set(_configuration(call)[0] if takes_options(call.command) else {}, seconds)


def _unless_set(settings: _Settings, seconds: dict[str, int]) -> list[str]:
    if _DEBIANS_DEFAULT.items() <= settings.items():
        settings = settings | {"serveraliveinterval": ["0"]}
    unset = (name for name in seconds if settings.get(name.lower()) in (None, ["0"], ["none"]))
    return [f"-o{name}={seconds[name]}" for name in unset]


def shared_connection(call: SshCall, persist: float) -> SharedConnection | None:
    """None if ssh is to be run as it is. This contacts nothing."""
    scope, now = _scope.get(), time.time()
    if not scope:
        return _planned(call, persist, None)
    since, connection = scope.by_call.get((call, persist), (0, None))
    if abs(now - since) > _TRUSTED:
        connection = _planned(call, persist, scope)
        scope.by_call[call, persist] = now, connection
    return connection


def _planned(call: SshCall, persist: float, scope: _Scope | None) -> SharedConnection | None:
    import hashlib

    is_open_to_it = takes_options(call.command) and not _OWN_OPTION.search(call.command)
    if not (is_open_to_it and (folder := _private_folder()) and (settings := _settings(call))):
        return None
    # A master would go on holding the ports, and lending the agent.
    if any(settings.get(name, ["no"]) != ["no"] for name in _FORWARDS):
        persist = 0
    if not (persist or scope):
        return None
    identity = [*_identity(call, settings), scope.name if scope and not persist else ""]
    socket = folder / hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]
    connection = SharedConnection(call, socket, persist, settings)
    return scope.by_socket.setdefault(socket, connection) if scope else connection


def _configuration(call: SshCall) -> tuple[_Settings, list[str]]:
    """What ssh would go by, and the files that say so. Nothing if it is not OpenSSH."""
    process = call.start("-vG", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    listing, log = map(os.fsdecode, process.communicate())
    settings: _Settings = {}
    for line in () if process.returncode else listing.splitlines():
        name, _, value = line.partition(" ")
        settings.setdefault(name, []).append(value)
    return settings, re.findall(r"Reading configuration data ([^\r\n]+)", log)


def _settings(call: SshCall) -> _Settings | None:
    """None if it is not OpenSSH, or the user has said how to share."""
    settings, files = _configuration(call)
    if any(settings.get(name) != usual for name, usual in _NO_VIEW.items()):
        return None
    for name in files:
        with contextlib.suppress(OSError):
            if _REFUSAL.search(text := _path(call, name).read_text(errors="replace")):
                return None
            settings.setdefault("files", []).append(text)  # which also describe any jump host
    return settings


def _identity(call: SshCall, settings: _Settings) -> Iterator[object]:
    """All that decides where a connection goes, and as whom."""
    settings = {name: values for name, values in settings.items() if name not in _HARMLESS}
    variables = caller.environ()
    named = _VARIABLE.findall(ascii(settings))  # `ssh -G` leaves some unexpanded
    yield settings, [variables.get(name) for name in (*_CREDENTIALS, *named)]
    for name in (*settings.get("identityfile", ()), *settings.get("certificatefile", ())):
        with contextlib.suppress(OSError):
            key = _path(call, _expanded(name, settings)).stat()
            yield key.st_ino, key.st_mtime_ns
    if "proxycommand" in settings:  # which may go by a cloud profile, or anything else
        yield sorted(each for each in variables.items() if not _SHELLS_OWN.fullmatch(each[0]))
        yield str(call.cwd or caller.named_directory())
    agent = caller.expand_user(settings.get("identityagent", ["SSH_AUTH_SOCK"])[0])
    yield _keys_in(variables.get(agent.removeprefix("$"), agent))
    # This grows while the machine sleeps, which a connection seldom survives.
    yield (time.time() - time.monotonic()) // 20


def _expanded(name: str, settings: _Settings) -> str:
    """A key file's name, with the variables and the usual tokens that it may have."""
    for token, setting in _TOKENS.items():
        name = name.replace(token, settings.get(setting, [token])[0])
    return _VARIABLE.sub(lambda each: caller.environ().get(each[1], ""), name.replace("%d", "~"))


def _keys_in(agent: str) -> bytes:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if os.path.isabs(agent):
            variables = {**caller.environ(), "SSH_AUTH_SOCK": agent}
            listing = subprocess.run(
                ["ssh-add", "-L"], env=variables, capture_output=True, timeout=2
            )
            return listing.stdout
    return b""


def _path(call: SshCall, name: str) -> Path:
    return Path(call.cwd or caller.named_directory() or "", caller.expand_user(name))


def _private_folder() -> Path | None:
    """A socket's path has room for 104 bytes, of which its name takes 42 while ssh makes it."""
    runtime = caller.environ().get("XDG_RUNTIME_DIR")
    for folder in (
        f"{runtime}/git-teleport" if runtime else "",
        f"/tmp/git-teleport-{os.getuid()}",
    ):
        with contextlib.suppress(OSError):
            if re.fullmatch(r"/[\w./-]{1,58}", folder, re.ASCII):
                with contextlib.suppress(FileExistsError):
                    os.mkdir(folder, 0o700)
                found = os.lstat(folder)
                is_own = (found.st_mode & ~stat.S_ISGID, found.st_uid) == (0o40700, os.getuid())
                if is_own and os.access(folder, os.W_OK):  # a sandbox may mount it read-only
                    return Path(folder)
    return None
