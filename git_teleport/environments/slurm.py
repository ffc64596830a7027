"""A Slurm cluster. Its login node is an ssh host, or else this machine."""

import re

from git_teleport.environments.base import Abilities
from git_teleport.environments.definition import Definition, EnvironmentSetting
from git_teleport.environments.hosted import HostedEnvironment
from git_teleport.environments.shell import SSH_SETTINGS, Here, Ssh
from git_teleport.errors import Failure
from git_teleport.runner.frames import Greeting

_FOR_SBATCH = (
    EnvironmentSetting(
        "sbatch", "NAME[=VALUE]", "Slurm: another option of sbatch.", True, is_per_job=True
    ),
    EnvironmentSetting("partition", "NAME", "Slurm: the partition.", is_per_job=True),
    EnvironmentSetting("time", "LIMIT", "Slurm: the time limit, as in 2:00:00.", is_per_job=True),
    EnvironmentSetting("gpus", "[TYPE:]N", "Slurm: how many GPUs.", is_per_job=True),
)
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


class SlurmEnvironment(HostedEnvironment):
    summary = "Submit jobs with sbatch, on HOST or else here."
    settings = (
        *SSH_SETTINGS,
        *_FOR_SBATCH,
        EnvironmentSetting("directory", "PATH", "Slurm: a directory that every node shares."),
    )
    abilities = Abilities(has_queue=True)

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        if definition.get("runner") and not definition.get("host"):
            raise Failure("usage", "--runner needs a HOST")
        self.shell = Ssh(definition) if definition.get("host") else Here()
        # Of two that disagree, sbatch obeys the later.
        options = (
            sbatch_argument(value if name == "sbatch" else f"{name}={value}")
            for name, value in definition.assignments
            if any(name == each.name for each in _FOR_SBATCH)
        )
        self.greeting = Greeting(directory=definition.get("directory"), sbatch=tuple(options))


def sbatch_argument(option: str) -> str:
    """`NAME[=VALUE]` as one argument."""
    if not (match := _OPTION.fullmatch(option)):
        hint = "write its long name and its value, as in mem=8G"
        raise Failure("bad_option", f"'{option}' is not an option of sbatch", hint=hint)
    for why, names in _RESERVED.items():
        if any(name.startswith(match[1]) for name in names):  # sbatch takes abbreviations
            raise Failure("bad_option", f"sbatch's --{match[1]} cannot be used here", hint=why)
    return f"--{match[1]}{match[2] or ''}"
