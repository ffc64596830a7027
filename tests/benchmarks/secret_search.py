"""How often the search for secrets speaks up in real repositories, and how long it takes.

python -m tests.benchmarks.secret_search DEPTH CLONE...

The files are searched as if all were new, and the history after HEAD~DEPTH as if it were unpushed.
"""

import os
import sys
import time
from pathlib import Path

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects
from git_teleport.seed.capture.commit_leaks import CommitSearch
from git_teleport.seed.capture.verdicts import Verdicts
from git_teleport.seed.secrets.files import leaks_in


def measure(checkout, depth):
    names = checkout.git.run("ls-files", "-z").split(b"\0")[:-1]
    paths = (checkout.top / os.fsdecode(name) for name in names)
    contents = [path.read_bytes() for path in paths if path.is_file() and not path.is_symlink()]
    texts = [content for content in contents if b"\0" not in content[:8000]]
    start = time.process_time()
    flagged = sum(any(leaks_in([text])) for text in texts)
    speed = sum(map(len, texts)) / 1e6 / (time.process_time() - start)

    head, base = checkout.resolve("HEAD"), checkout.resolve(f"HEAD~{depth}")
    commits = checkout.git.text("rev-list", "--count", f"{base}..{head}" if base else head)
    start = time.process_time()
    with open_objects(checkout) as objects:
        found = CommitSearch(objects, Verdicts([], {}), {base} - {None}).history({head})
    refused, seconds = len({each.commit for each in found}), time.process_time() - start
    return f"{flagged} of {len(texts)} | {speed:.0f} | {refused} of {commits} | {seconds:.1f}"


if __name__ == "__main__":
    for clone in map(Path, sys.argv[2:]):
        print(f"| {clone.name} | {measure(Checkout.at(clone.resolve()), sys.argv[1])} |")
