"""The `#SBATCH` lines of the script that a job runs. Slurm itself sees only our own script."""

import itertools
import os
import re
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from git_teleport.errors import Failure
from git_teleport.units import MIB

if TYPE_CHECKING:
    from git_teleport.model.session import SessionContext
    from git_teleport.seed.capture.capture import Capture

_INTERPRETER = re.compile(r"(ba|da|z|k|c|tc|fi)?sh|python[0-9.]*|perl|Rscript|julia")
_LONG_NAMES = {
    "A": "account",
    "a": "array",
    "B": "extra-node-info",
    "b": "begin",
    "C": "constraint",
    "c": "cpus-per-task",
    "D": "chdir",
    "d": "dependency",
    "e": "error",
    "F": "nodefile",
    "G": "gpus",
    "H": "hold",
    "i": "input",
    "J": "job-name",
    "k": "no-kill",
    "L": "licenses",
    "M": "clusters",
    "m": "distribution",
    "N": "nodes",
    "n": "ntasks",
    "O": "overcommit",
    "o": "output",
    "p": "partition",
    "Q": "quiet",
    "q": "qos",
    "S": "core-spec",
    "t": "time",
    "s": "oversubscribe",
    "v": "verbose",
    "W": "wait",
    "w": "nodelist",
    "x": "exclude",
}


class BatchScript(NamedTuple):
    path: str
    text: str

    def options(self) -> Iterator[str]:
        """Each as `NAME[=VALUE]`. As for sbatch, they end at the first command."""
        for number, line in enumerate(self.text.splitlines(), 1):
            if line.strip() and not line.lstrip().startswith("#"):
                return
            if re.match(r"#SBATCH\s", line):
                try:
                    yield from _options(shlex.split(line.removeprefix("#SBATCH"), comments=True))
                except ValueError as error:
                    message = f"line {number} of '{self.path}' is not an option of sbatch: {error}"
                    raise Failure("bad_option", message, hint="write --NAME=VALUE") from None


def script_of(context: "SessionContext", captured: "Capture") -> BatchScript | None:
    """As it was captured, for `./SCRIPT`, `bash SCRIPT`, and either after `sh -c`."""
    from git_teleport.repo.reader import ObjectReader

    if not (name := _script_name(list(context.command))):
        return None
    path = os.path.normpath(os.path.join(context.directory, name))
    if path.partition("/")[0] in ("", "..") or "\n" in path:
        return None
    with ObjectReader(captured.checkout.online) as reader:
        found = reader.describe(f"{captured.snapshot.files_tree}:{path}")
        is_text = found and found.kind == "blob" and found.size <= MIB
        text = reader.read(found.oid) if found and is_text else None
    return BatchScript(path, os.fsdecode(text)) if text else None


def _script_name(words: list[str]) -> str | None:
    if not (words and _INTERPRETER.fullmatch(os.path.basename(words[0]))):
        return words[0] if words and "/" in words[0] else None
    flags = list(itertools.takewhile(lambda word: word.startswith("-"), words[1:]))
    operand = next(iter(words[1 + len(flags) :]), None)
    if not (operand and flags and re.fullmatch(r"-[a-z]*c", flags[-1])):
        return operand
    try:
        return _script_name(shlex.split(operand))
    except ValueError:
        return None


def _options(words: list[str]) -> Iterator[str]:
    while words:
        if (word := words.pop(0)).startswith("--"):
            name, _, value = word[2:].partition("=")
        elif word.startswith("-") and word[1:2] in _LONG_NAMES:
            name, value = _LONG_NAMES[word[1]], word[2:]
        else:
            raise ValueError(f"'{word}'")
        if not value and words and not words[0].startswith("-"):
            value = words.pop(0)
        yield f"{name}={value}" if value else name
