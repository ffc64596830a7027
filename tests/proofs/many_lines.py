"""`status` and `resume` are under twice as slow with 10,000 sessions in 200 lines as with 10."""

import contextlib
import os
import statistics
import time
from datetime import timedelta

from git_teleport import Teleport
from git_teleport.model.descent import Descent
from git_teleport.model.sections import metadata_of
from git_teleport.model.session import timestamp
from git_teleport.stores.directory import DirectoryStore
from tests.proofs.hub_rig import conclude, parse_arguments, sealed_folder
from tests.support.hub import HubProcess
from tests.support.repos import Repo

COMMANDS = ("status", "status --offline", "resume")


def fill(folder, store, env, sessions, lines):
    """Each line is really sent once. Its later sessions are copies, which is much faster."""
    Repo.init(folder / "origin").with_history()
    laptop = Repo.clone(folder / "origin", folder / "laptop")
    for line in range(lines):
        laptop.git("switch", "-qfc", f"topic-{line}", "origin/HEAD")
        laptop.sh(f"echo {line} >done; git add done; git commit -qm {line}; echo {line} >note")
        first = store.session(Teleport(laptop.path, environ=env).send().id)
        descent = first.section(Descent)
        for number in range(2, sessions // lines + 1):
            later = descent._replace(version={descent.replica: number})
            copy = first._replace(
                id=f"{line:04}{number:04}",
                created_at=timestamp(first.created + timedelta(microseconds=number)),
                metadata=first.metadata | metadata_of(later),
            )
            with store.draft(copy.id) as draft:
                assert all(map(draft.reuse_file, copy.file_ids))
                draft.publish(copy)


def timings(folder, env, lines):
    """In a new clone, whose machine has looked before unless this is the first round."""
    desktop = Repo.clone(folder / "origin", folder / f"desktop-{time.monotonic_ns()}")
    desktop.env, found = env | {"XDG_CACHE_HOME": str(folder / "cache")}, []
    for command in COMMANDS:
        started = time.monotonic()
        said = desktop.teleport(*command.split()).stdout
        found.append(1000 * (time.monotonic() - started))
        assert f"topic-{lines - 1}" in said
    return found


def main():
    given = parse_arguments(__doc__, has_hub=False, sessions=10_000, lines=200, runs=9, hub=0)
    with sealed_folder() as top, contextlib.ExitStack() as stack:
        sizes = []
        for sessions, lines in ((10, 2), (given.sessions, given.lines)):
            (folder := top / str(sessions)).mkdir()
            if given.hub:
                user = stack.enter_context(HubProcess(folder / "hub")).user()
                store, env = user.store(), user.env
            else:
                store = DirectoryStore(folder / "store")
                env = os.environ | {"GIT_TELEPORT_STORE": store.location}
            fill(folder, store, env, sessions, lines)
            sizes.append((folder, env, lines))
        first, *rounds = ([timings(*each) for each in sizes] for _ in range(given.runs + 1))
    few, many = (
        [statistics.median(times) for times in zip(*size, strict=True)]
        for size in zip(*rounds, strict=True)
    )
    print(f"{'the first look':17} {first[0][0]:4.0f} ms with 10, {first[1][0]:4.0f} ms with many")
    for command, one, other in zip(COMMANDS, few, many, strict=True):
        print(f"{command:17} {one:4.0f} ms with 10, {other:4.0f} ms with {given.sessions}")
    conclude(all(other < 2 * one for one, other in zip(few, many, strict=True)))


if __name__ == "__main__":
    main()
