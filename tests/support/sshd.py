"""A real OpenSSH server on loopback. Import the `sshd` fixture, and mark its tests `service`."""

import contextlib
import getpass
import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.delay_link import DelayLink
from tests.support.programs import need
from tests.support.repos import sealed_environment


class Sshd:
    """Logs the present user in as `host`, with a sealed `home` and by default the tests' own PATH.

    Clients find it through `ssh_command` (for GIT_SSH_COMMAND or core.sshCommand), or through
    `environment()`, which puts an `ssh` that knows `host` first on PATH.
    """

    host = "box"

    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.config = self.folder / "ssh_config"
        self.log = self.folder / "log"
        self.ssh_command = shlex.join([shutil.which("ssh"), "-F", str(self.config)])
        self.port = _free_port()

    def url(self, path):
        return f"{self.host}:{path}"

    def environment(self):
        return {"PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def logins(self):
        """How many connections have been authenticated so far."""
        return self.log.read_text().count("Accepted publickey")

    @contextlib.contextmanager
    def shared_connection(self):
        """Yield an ssh command that skips the handshake, which is most of a short command."""
        # A socket's path is short, so name it from its own folder.
        master = [*shlex.split(self.ssh_command), "-S", "control", "-MN", self.host]
        with _stopped_afterwards(master, cwd=self.folder) as process:
            _wait_for((self.folder / "control").exists, process, self.log)
            yield self._script("shared-ssh", f'cd "{self.folder}"', "-S control")

    @contextlib.contextmanager
    def far_away(self):
        """Within this, clients go through the slow link that it yields."""
        direct = self.config.read_text()
        with DelayLink(self.port) as link:
            alias = f"[127.0.0.1]:{self.port}"
            self.config.write_text(f"Port {link.port}\nHostKeyAlias {alias}\n{direct}")
            try:
                yield link
            finally:
                self.config.write_text(direct)

    def connections(self):
        """The processes that serve one each."""
        children = subprocess.run(["pgrep", "-P", str(self.pid)], capture_output=True)
        return [int(pid) for pid in children.stdout.split()]

    def hang_up(self):
        """End every connection, and so every master that a client has kept."""
        for pid in self.connections():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    def _script(self, name, preparation=":", options=""):
        path = self.folder / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'#!/bin/sh\n{preparation}\nexec {self.ssh_command} {options} "$@"\n')
        path.chmod(0o755)
        return shlex.quote(str(path))

    def _configure(self, path):
        folder = self.folder
        variables = sealed_environment(self.home, str(path or os.environ["PATH"]))
        for name in ("host", "user"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
            subprocess.run(keygen, check=True)
        host_key = (folder / "host.pub").read_text()
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{self.port} {host_key}")
        (folder / "sshd_config").write_text(f"""\
ListenAddress 127.0.0.1:{self.port}
HostKey "{folder}/host"
AuthorizedKeysFile "{folder}/user.pub"
PidFile none
AuthenticationMethods publickey
StrictModes no
UsePAM no
PermitUserRC no
MaxSessions 100
MaxStartups 100
AcceptEnv GIT_PROTOCOL
SetEnv {" ".join(f'"{name}={value}"' for name, value in variables.items())}
""")
        self.config.write_text(f"""\
Host {self.host}
  HostName 127.0.0.1
  Port {self.port}
  User {getpass.getuser()}
Host *
  IdentityFile "{folder}/user"
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile "{folder}/known_hosts"
  GlobalKnownHostsFile /dev/null
  KexAlgorithms curve25519-sha256
  BatchMode yes
""")
        self._script("ssh")


@contextlib.contextmanager
def running_sshd(folder, path=None):
    program = need("sshd", "ssh")
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # its privilege separation folder
    server = Sshd(folder)
    server._configure(path)
    server.log.touch()
    command = [program, "-D", "-f", server.folder / "sshd_config", "-E", server.log]
    with _stopped_afterwards(command) as process:
        _wait_for(lambda: "Server listening" in server.log.read_text(), process, server.log)
        server.pid = process.pid
        try:
            yield server
        finally:
            server.hang_up()


@pytest.fixture(scope="session")
def sshd(sealed_session, tmp_path_factory):
    with running_sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@contextlib.contextmanager
def _stopped_afterwards(command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _wait_for(ready, process, log):
    deadline = time.monotonic() + 30
    while not ready():
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.01)
