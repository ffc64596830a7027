"""Killing the service while it sends or follows loses nothing, and needs nobody to put it right.

python -m tests.proofs.service_kills [--kills N] [--seed N]
"""

import collections
import contextlib
import os
import random
import signal
import time

from tests.proofs.hub_rig import conclude, parse_arguments, rig
from tests.proofs.service_rig import following_pair
from tests.support.hub import eventually
from tests.support.service import service_process, teleport_in


def edit(repo, chance):
    for name in chance.sample(range(60), 20):
        if chance.random() < 0.8:
            repo.write(f"f{name % 5}/{name}", chance.randbytes(2000).hex())
        else:
            (repo.path / f"f{name % 5}/{name}").unlink(missing_ok=True)
    repo.sh(chance.choice([":", "git add -A", "git add -A; git commit -qm more; date +%N >a"]))


def await_sign(repo, pattern):
    deadline = time.monotonic() + 10
    while not any(repo.path.glob(pattern)) and time.monotonic() < deadline:
        time.sleep(0.002)


def main():
    arguments = parse_arguments(__doc__, has_hub=False, kills=100, seed=1)
    chance, struck, faults = random.Random(arguments.seed), collections.Counter(), 0
    signs = {"sending": ".git/seed/.tmp-*", "following": ".git/index.lock"}
    with rig(False) as (folder, (hub,)), contextlib.ExitStack() as stack:
        pair = list(following_pair(folder, hub.user().env, 0.3))
        log = stack.enter_context(open(folder / "log", "w"))
        services = {repo: stack.enter_context(service_process(repo, log=log)) for repo in pair}
        for number in range(arguments.kills):
            writer, reader = chance.sample(pair, 2)
            victim, doing = chance.choice([(writer, "sending"), (reader, "following")])
            edit(writer, chance)
            wanted = writer.state()
            await_sign(victim, signs[doing])
            time.sleep(chance.uniform(0, 0.1 if doing == "sending" else 0.25))
            chance.choice([os.kill, os.killpg])(services[victim].pid, signal.SIGKILL)
            services[victim].wait()
            struck[doing if any(victim.path.glob(signs[doing])) else f"just after {doing}"] += 1
            struck["with the work tree half written"] += any(
                victim.path.glob(".git/teleport/undo/*.unfinished")
            )
            for left in victim.path.glob(signs["sending"]):  # so that it is a sign again
                left.rename(left.with_name(f"killed{left.name}"))
            services[victim] = stack.enter_context(service_process(victim, log=log))
            try:
                eventually(lambda: all(is_at_rest(each, wanted) for each in pair))  # noqa: B023
            except AssertionError:
                faults += 1
                print(f"FAULT after kill {number}, {doing}:", (folder / "log").read_text()[-2000:])
                print(*(each.teleport("status").stdout for each in pair), sep="")
                break
        for repo in pair:
            repo.git("fsck", "--no-dangling")
        print(*(f"{count} {when}" for when, count in sorted(struck.items())), sep="\n")
    conclude(not faults)


def is_at_rest(repo, wanted):
    time.sleep(0.1)
    if (repo.path / ".git/index.lock").exists():
        return False
    with contextlib.suppress(FileNotFoundError):
        if repo.state() == wanted:
            status = teleport_in(repo).status(offline=True)
            is_synced = [line.state for line in status.lines] == ["synced"]
            return is_synced and status.service.running and not status.service.problems
    return False


if __name__ == "__main__":
    main()
