"""What a user may ask of sbatch."""

import re
from collections.abc import Iterable

from git_teleport.errors import Failure

NAMED = ("partition", "time", "gpus")  # those with an option and a key of their own
_OPTION = re.compile(r"(?:--)?([a-z][a-z0-9-]+)(=[^\0\n]+)?")
_RESERVED = {
    "a job runs once; use --matrix for several": ("array", "requeue"),
    "variables reach a job only through -e": ("export", "export-file", "get-user-env"),
    "add an environment on that cluster's login node": ("clusters",),
    "git-teleport starts and follows the job itself": (
        *("chdir", "error", "help", "input", "job-name", "open-mode", "output", "parsable"),
        *("quiet", "test-only", "uid", "usage", "version", "wait", "wrap"),
    ),
}


def arguments(options: Iterable[str]) -> list[str]:
    """Each `NAME[=VALUE]` as one argument. Of two that disagree, sbatch obeys the later."""
    return [_argument(option) for option in options]


def _argument(option: str) -> str:
    if not (match := _OPTION.fullmatch(option)):
        hint = "write its long name and its value, as in mem=8G"
        raise Failure("bad_option", f"'{option}' is not an option of sbatch", hint=hint)
    for why, names in _RESERVED.items():
        if any(name.startswith(match[1]) for name in names):  # sbatch takes abbreviations
            raise Failure("bad_option", f"sbatch's --{match[1]} cannot be used here", hint=why)
    return f"--{match[1]}{match[2] or ''}"
