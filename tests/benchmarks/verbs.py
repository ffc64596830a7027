"""The everyday verbs through the command line and the API, on a small case and one ten times it.

python -m tests.benchmarks.verbs
"""

import functools
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from git_teleport import Teleport
from tests.benchmarks import cases
from tests.benchmarks.generated import Shape, generate
from tests.benchmarks.measure import shell
from tests.support.repos import sealed_environment

ROUNDS = 5
# Both machines edit the same files: one the first line, and the other the end.
DIVERGE = """
for name in desktop laptop; do git -C $name teleport sync -q; done
(cd laptop; xargs sed -i "1s/^/$(date +%N) /" <../edited; git teleport send -q)
(cd desktop; xargs sed -i "\\$s/$/ $(date +%N)/" <../edited)
"""


class Verb(NamedTuple):
    arguments: str
    call: Callable
    before: str = ":"


VERBS = [
    Verb("status --offline", lambda desktop: desktop.status(offline=True)),
    Verb("status", lambda desktop: desktop.status()),
    Verb("sync", lambda desktop: desktop.sync()),
    Verb("resume --merge", lambda desktop: desktop.resume(merge=True), DIVERGE),
    Verb("cp :data ../data", lambda desktop: desktop.copy(None, "data", "../data"), "rm -f data"),
]


def set_up(folder, scale):
    """For each unit of `scale`: 2,000 files, 5 of them edited, 2 branches and a job's 2 MB file."""
    shape = Shape(2_000 * scale, edited=5 * scale)
    generate(shape, folder / "generated")
    cases.set_up(folder / "generated", folder, shape, keep_packs=True)
    branches = cases.NEW_COMMITS.format("laptop").replace("seq 20", f"seq {2 * scale}")
    shell(
        f"""{branches}
git -C laptop teleport sync -q; cd desktop; git teleport resume -q work; git teleport sync -q
echo data >.gitignore; git teleport run -q -- sh -c 'head -c {2 * scale}000000 /dev/urandom >data'
git teleport sync -q; git -C ../laptop teleport sync -q""",
        folder,
    )


def seconds(folder, verb, act):
    samples = []
    for _ in range(ROUNDS + 1):
        shell(verb.before, folder)
        start = time.perf_counter()
        act()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples[1:])


def column_pair(scale, path):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ.clear()
        os.environ.update(sealed_environment(folder / "home", path))
        set_up(folder, scale)
        desktop = Teleport(folder / "desktop")
        for verb in VERBS:
            command = ["git", "-C", folder / "desktop", "teleport", *verb.arguments.split()]
            typed = functools.partial(subprocess.run, command, check=True, capture_output=True)
            yield [
                seconds(folder, verb, act) for act in (typed, functools.partial(verb.call, desktop))
            ]


if __name__ == "__main__":
    small, large = ([*column_pair(scale, os.environ["PATH"])] for scale in (1, 10))
    print("| Milliseconds | Command | API | Command, ten times larger | API, ten times larger |")
    print("|---|---|---|---|---|")
    for verb, *pairs in zip(VERBS, small, large, strict=True):
        cells = " | ".join(f"{each * 1000:.0f}" for pair in pairs for each in pair)
        print(f"| `{verb.arguments}` | {cells} |")
