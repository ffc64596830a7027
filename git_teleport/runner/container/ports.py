"""Connecting to a container's own loopback, whatever network it has."""

import contextlib
import errno
import socket
import subprocess
import sys
import threading
from pathlib import Path

from git_teleport import caller
from git_teleport.runner import tenancy
from git_teleport.runner.container.container import running_for
from git_teleport.runner.container.entrance import CARRIERS
from git_teleport.runner.container.occupation import Occupation
from git_teleport.runner.folder import Folder

# A socket stays in the network that it was made in. Only a process with one thread can go there.
_MAKE_SOCKETS = """\
import ctypes, os, socket, sys
spaces = [os.open(f"/proc/{sys.argv[1]}/ns/{name}", os.O_RDONLY) for name in ("user", "net")]
if [ctypes.CDLL(None).setns(each, 0) for each in spaces][-1] == 0:
    made = [socket.socket(int(sys.argv[2]))]
    socket.send_fds(socket.socket(fileno=0), [b"."], [made[0].fileno()])
"""
# Where the container is root's, or in a virtual machine, one of its own programs must connect.
_RELAY = f"""\
echo $$ >>{CARRIERS}
command -v bash >/dev/null || exec nc 127.0.0.1 "$0"
exec bash -c 'exec 3<>"/dev/tcp/localhost/$0" || exit; cat <&0 >&3 & exec cat <&3' "$0"
"""
_LOOPBACKS = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


class ContainerPorts:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._processes: dict[str, str | None] = {}

    def dial(self, port: int) -> socket.socket:
        stay = tenancy.tenancy_of(self._folder)
        if not (found := stay and running_for(Path(stay.root), self._folder.id)):
            raise OSError(errno.ECONNREFUSED, "its container is not running")
        refusal = None
        for family, address in _LOOPBACKS.items():
            if connection := self._socket_in(found, family):
                try:
                    connection.connect((address, port))
                    return connection
                except OSError as error:
                    connection.close()
                    refusal = refusal or error
        if refusal:
            raise refusal
        return _relayed(found, port)

    def _socket_in(self, found: Occupation, family: int) -> socket.socket | None:
        if not (pid := self._process_of(found)):
            return None
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                command = [sys.executable, "-I", "-S", "-c", _MAKE_SOCKETS, pid, str(int(family))]
                subprocess.run(command, stdin=theirs.fileno(), capture_output=True)
            descriptors = socket.recv_fds(ours, 1, 1)[1]
        return socket.socket(fileno=descriptors[0]) if descriptors else None

    def _process_of(self, found: Occupation) -> str | None:
        """If it is one of this machine's."""
        if (name := found.container) not in self._processes:
            pid, self._processes[name] = found.engine.state(name, "Pid"), None
            with contextlib.suppress(OSError):
                if (
                    pid.isdigit()
                    and b"/.git-teleport/" in Path(f"/proc/{pid}/cmdline").read_bytes()
                ):
                    self._processes[name] = pid
        return self._processes[name]


def _relayed(found: Occupation, port: int) -> socket.socket:
    ours, theirs = socket.socketpair()
    with theirs:
        relay = subprocess.Popen(
            [
                *(*found.engine.command, "exec", "--interactive", found.engine.without_detach_keys),
                *(found.container, "/bin/sh", "-c", _RELAY, str(port)),
            ],
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=caller.environ(),
        )
    threading.Thread(target=relay.wait, daemon=True).start()
    return ours
