"""A process beside a job, on the machine where that runs: a shell, or the far end of a tunnel.

It lives as long as its client's connection, and the job knows nothing of it.
"""

import contextlib
import os
import signal
import sys
from pathlib import Path

from git_teleport.errors import Failure
from git_teleport.runner import frames
from git_teleport.runner.folder import Folder


class _OnNode(Folder):
    def has_runner(self) -> bool:
        """No lock says so here, but Slurm ends a guest along with its job."""
        return not self.result()


def main() -> None:
    """On a cluster's node."""
    line = frames.Frames(open(os.dup(0), "rb"), open(os.dup(1), "wb"))  # noqa: SIM115
    serve(line, _OnNode(Path(sys.argv[1])))
    os._exit(0)  # a thread may still be reading


def serve(line: frames.Frames, folder: Folder) -> None:
    # Unlike one that is ignored, a signal that is handled is as usual in the programs we start.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP):
        signal.signal(number, lambda *_: None)
    with contextlib.suppress(frames.Hangup):
        line.write(frames.GREETING)
        is_contained = bool(folder.spec().context.image)
        line.send("guest", network="a container's" if is_contained else own_network())
        try:
            if (request := line.receive())["kind"] == "shell":
                from git_teleport.runner.guest_shell import run_shell

                run_shell(line, folder, request)
            else:
                from git_teleport.runner.container.ports import ContainerPorts
                from git_teleport.runner.tunnel import Tunnel, dial_loopback

                Tunnel(line, ContainerPorts(folder).dial if is_contained else dial_loopback).serve()
        except (Failure, OSError) as error:
            line.send_failure(Failure.of(error))


def own_network() -> str:
    """The same for two processes that share their loopback ports."""
    parts = [os.uname().nodename]
    with contextlib.suppress(OSError):
        parts += (
            Path("/proc/sys/kernel/random/boot_id").read_text(),
            os.readlink("/proc/self/ns/net"),
        )
    return " ".join(parts)
