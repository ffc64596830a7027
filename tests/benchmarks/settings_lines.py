"""How many lines of real projects' .env files would stay behind if they were new.

python -m tests.benchmarks.settings_lines CLONE...
"""

import re
import subprocess
import sys

from git_teleport.seed.secrets.settings import suspect_lines

NAME = rb"(^|/)(\.env(\..*)?|[^/]*\.env|\.npmrc|\.flaskenv|\.envrc)$"


def lines_of(clone):
    def git(*arguments):
        return subprocess.check_output(["git", "-C", clone, *arguments])

    paths = git("ls-tree", "-rz", "--name-only", "HEAD").split(b"\0")
    texts = (git("cat-file", "blob", b"HEAD:" + path) for path in paths if re.search(NAME, path))
    return {line.strip() for text in texts for line in text.splitlines()} - {b""}


if __name__ == "__main__":
    lines = [line for clone in sys.argv[1:] for line in lines_of(clone)]
    print(f"{sum(any(suspect_lines(line)) for line in lines)} of {len(lines)}")
