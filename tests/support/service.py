"""The service, on a thread or as a process, and stand-ins for what would start it."""

import contextlib
import os
import subprocess
import threading

from git_teleport import Teleport
from git_teleport.session.watched import WatchTerms
from tests.support.hub import eventually


def stand_in_manager(folder, name):
    """Variables under which `name` alone answers. It appends its arguments to `folder`/calls."""
    folder.mkdir(exist_ok=True)
    for program in ("systemctl", "launchctl"):
        body = f'echo "$*" >>"{folder}/calls"' if program == name else "exit 1"
        (folder / program).write_text(f"#!/bin/sh\n{body}\n")
        (folder / program).chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def teleport_in(repo):
    return Teleport(repo.path, environ=os.environ | repo.env)


class Watching:
    """`Teleport.watch`, for as long as the `with` block lasts."""

    def __init__(self, repo, *, all=False, **terms):
        self.events, self._stop = [], threading.Event()
        options = {"all": all, "until": self._stop.is_set, "terms": WatchTerms(**terms)}
        self._thread = threading.Thread(
            target=teleport_in(repo).watch, args=[self.events.append], kwargs=options
        )

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def heard(self, kind):
        return [each for each in self.events if each.event == kind]

    def wait_for(self, kind, count=1):
        try:
            return eventually(lambda: self.heard(kind)[count - 1 :])[0]
        except AssertionError:
            raise AssertionError(f"no '{kind}' number {count} in {self.events}") from None


@contextlib.contextmanager
def service_process(
    repo, *options, log=subprocess.DEVNULL, command=("git-teleport", "watch", "--all")
):
    """In a process group of its own, as a manager would start it."""
    with subprocess.Popen(
        [*command, *options],
        cwd="/",
        env=os.environ | repo.env,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
