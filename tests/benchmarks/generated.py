"""Repositories that are large in one way each."""

import random
import subprocess
from typing import NamedTuple

from tests.benchmarks.measure import shell


class Shape(NamedTuple):
    files: int
    commits: int = 3
    packs: int = 1
    loose_commits: int = 0
    edited: int = 10
    untracked_size: int = 100


SHAPES = {
    "10k-files": Shape(10_000),
    "100k-files": Shape(100_000),
    "1k-changed": Shape(20_000, edited=1_000),
    "10k-changed": Shape(20_000, edited=10_000),
    "1g-file": Shape(100, untracked_size=1 << 30),
    "many-packs": Shape(2_000, commits=5_000, packs=50, loose_commits=500),
}


def generate(shape, path):
    rng = random.Random(0)
    words = [rng.randbytes(rng.randrange(2, 6)).hex() for _ in range(2000)]
    shell(f"git init -q {path}", ".")

    def commit(number, is_first_of_stream):
        touched = rng.sample(range(shape.files), 3) if number else range(shape.files)
        text = f"commit refs/heads/main\ncommitter T <t@example.com> {1_700_000_000 + number} +0000\ndata 1\nc\n"
        text += "from refs/heads/main^0\n" if number and is_first_of_stream else ""
        for file in touched:
            lines = random.Random(file)
            body = (
                "".join(" ".join(lines.choices(words, k=8)) + "\n" for _ in range(12))
                + f"{number}\n"
            )
            text += f"M 644 inline p{file // 1000}/m{file // 50}/f{file}.txt\ndata {len(body)}\n{body}\n"
        return text

    counts = [(shape.commits // shape.packs, 0)] * shape.packs + [(shape.loose_commits, 10**6)]
    done = 0
    for count, unpack_limit in counts:
        stream = "".join(commit(done + offset, not offset) for offset in range(count))
        command = ["git", "-c", f"fastimport.unpackLimit={unpack_limit}", "fast-import", "--quiet"]
        subprocess.run(command, cwd=path, input=stream.encode(), check=True)
        done += count
