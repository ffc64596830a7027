"""With 20 idle repositories, one of 100,000 files, it takes under 1% of a core and 100 MB.

python -m tests.proofs.service_idle [--seconds N] [--files N] [--watches N]

All the while, something writes in an ignored folder. Then an edit in the large one must be sent.
With `--watches`, the service runs in a user namespace that has only so many, and must poll.
"""

import os
import re
import time
from pathlib import Path

from tests.proofs.hub_rig import conclude, parse_arguments, rig
from tests.proofs.service_rig import machine
from tests.support.hub import eventually
from tests.support.repos import Repo
from tests.support.service import service_process, teleport_in

REPOSITORIES = 20


def fill(repo, count):
    for number in range(count):
        repo.write(f"src/{number // 1000}/{number // 20 % 50}/{number}.c", f"int n = {number};\n")
    for number in range(count // 20):
        repo.write(f"node_modules/{number // 50}/{number}/index.js", "")
    repo.sh("echo node_modules >.gitignore; git add -A; git commit -qm many; git gc -q")


def cpu_seconds(pid):
    """With that of the git commands which it has run."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def megabytes(pid, field):
    return (
        int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        * 1024
        / 1e6
    )


def main():
    arguments = parse_arguments(__doc__, has_hub=False, seconds=120, files=100_000, watches=0)
    command = ["git-teleport", "watch", "--all", "--settle=1"]
    if arguments.watches:
        limit = f'echo {arguments.watches} >/proc/sys/user/max_inotify_watches && exec "$@"'
        command = ["unshare", "--user", "--map-root-user", "sh", "-c", limit, "sh", *command]
    with rig(False) as (folder, (hub,)):
        environment, repos = machine(folder, "one", hub.user().env), []
        for number in range(REPOSITORIES):
            repos.append(repo := Repo(Repo.init(folder / str(number)).path, environment))
            repo.sh(f"echo {number} >a; git add a; git commit -qm {number}; echo edit >>a")
            teleport_in(repo).install_service()
        fill(large := repos[0], arguments.files)
        with (
            open(log := folder / "log", "w") as file,
            service_process(large, log=file, command=command) as service,
        ):
            eventually(lambda: log.read_text().count("Sent") == REPOSITORIES, 300)
            time.sleep(10)
            started, before = time.monotonic(), cpu_seconds(service.pid)
            while (passed := time.monotonic() - started) < arguments.seconds:
                large.write("node_modules/0/0/index.js", str(passed))
                time.sleep(0.1)
            share = 100 * (cpu_seconds(service.pid) - before) / passed
            size, peak = (megabytes(service.pid, field) for field in ("VmRSS", "VmHWM"))
            descriptors = Path(f"/proc/{service.pid}/fdinfo").iterdir()
            watches = sum(each.read_text().count("inotify wd") for each in descriptors)
            print(f"{share:.2f}% of a core, {size:.0f} MB (at most {peak:.0f}), {watches} watches")
            large.write("src/0/0/0.c", "edited")
            edited = time.monotonic()
            eventually(lambda: log.read_text().count("Sent") > REPOSITORIES, 120)
            print(f"an edit was sent after {time.monotonic() - edited:.1f} s, settling for 1 s")
    conclude(size < 100 and (share < 1 or arguments.watches))


if __name__ == "__main__":
    main()
