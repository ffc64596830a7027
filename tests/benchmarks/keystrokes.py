"""How long a key takes to be echoed by a job's terminal, beside `ssh -t`, all on loopback.

python -m tests.benchmarks.keystrokes [KEYS]

Every terminal is open at once and they take turns, so that all meet the same load.
"""

import contextlib
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.integration.terminal import terminal
from tests.support.repos import Repo, sealed_environment
from tests.support.sshd import running_sshd

ECHO = "echo ready; exec cat >/dev/null"


def measure(repo, commands, keys):
    delays = {name: [] for name in commands}
    with contextlib.ExitStack() as stack:
        users = {}
        for name, command in commands.items():
            shown = ("sh", "-c", 'exec "$@" >&0 2>&0', "sh", *command)
            users[name] = stack.enter_context(terminal(repo, *shown))
            users[name].expect("ready\r\n")
        for _ in range(keys):
            for name, user in users.items():
                time.sleep(random.uniform(0.02, 0.06))  # out of step with any poll
                start = time.perf_counter()
                user.type("x")
                user.expect("x")
                delays[name].append(1000 * (time.perf_counter() - start))
        for user in users.values():
            user.type("\r\x04")
            user.expect("\r\n")
    return delays


def main(keys=200):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder, path = Path(scratch), os.environ["PATH"]
        os.environ.clear()
        os.environ.update(sealed_environment(folder / "home", path))
        (folder / "sshd").mkdir()
        repo = Repo.init(folder / "repo")
        repo.write("a", "a\n")
        repo.commit()
        with running_sshd(folder / "sshd") as server:
            os.environ.update(server.environment())
            repo.teleport("env", "add", "--install", "box", server.host)
            job = ("git", "teleport", "run", "-t", "--timeout=10m")
            commands = {
                "ssh -t": ("ssh", "-t", server.host, ECHO),
                "run -t --env box": (*job, "--env=box", "--", "sh", "-c", ECHO),
                "run -t": (*job, "--", "sh", "-c", ECHO),
            }
            delays = measure(repo, commands, int(keys))
            repo.teleport("wait", *(each["id"] for each in repo.json("teleport", "list")))
    print("| Way | Median, ms | 90th percentile |\n|---|---|---|")
    for name, each in delays.items():
        slow = statistics.quantiles(each, n=10)[-1]
        print(f"| `{name}` | {statistics.median(each):.2f} | {slow:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
