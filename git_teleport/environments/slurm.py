"""A Slurm cluster. Its login node is an ssh host, or else this machine."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from git_teleport.environments.base import Abilities
from git_teleport.environments.definition import GPUS, Assignment, Definition, EnvironmentSetting
from git_teleport.environments.hosted import DIRECTORY, LINK, HostedEnvironment
from git_teleport.environments.shell import SSH_SETTINGS, Here, Ssh
from git_teleport.errors import Failure
from git_teleport.model.sections import Placement
from git_teleport.progress import Warn

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch
    from git_teleport.environments.batch_script import BatchScript

_FOR_SBATCH = (
    EnvironmentSetting(
        "sbatch", "NAME[=VALUE]", "Slurm: another option of sbatch.", True, is_per_job=True
    ),
    EnvironmentSetting("partition", "NAME", "Slurm: the partition.", is_per_job=True),
    EnvironmentSetting("time", "LIMIT", "Slurm: the time limit, as in 2:00:00.", is_per_job=True),
    GPUS,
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

# In a script, these ask only for what git-teleport sees to in its own way.
_HARMLESS = ("error", "job-name", "open-mode", "output", "parsable", "quiet", "requeue", "wait")
_SIGNAL_NUMBERS = {  # as on Linux, which this machine may not be
    "1": "HUP",
    "2": "INT",
    "3": "QUIT",
    "6": "ABRT",
    "10": "USR1",
    "12": "USR2",
    "14": "ALRM",
    "15": "TERM",
    "23": "URG",
    "24": "XCPU",
}


class SlurmEnvironment(HostedEnvironment):
    summary = "Submit jobs with sbatch, on HOST or else here."
    settings = (*SSH_SETTINGS, *_FOR_SBATCH, DIRECTORY, LINK)
    abilities = Abilities(has_queue=True)

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        for name in ("runner", "python"):
            if definition.get(name) and not definition.get("host"):
                raise Failure("usage", f"--{name} needs a HOST")
        self.shell = Ssh(definition) if definition.get("host") else Here()
        self.greeting = self.greeting._replace(sbatch=tuple(_arguments(definition.assignments)))

    def accept(self, batch: "Batch", warn: Warn) -> None:
        """A script's lines override the environment's options, and the job's own override both."""
        from git_teleport.environments.batch_script import script_of

        if batch.specs[0].context.image:
            hint = "use the cluster's own container runtime in the command, or leave out the image"
            raise Failure("unsupported", f"'{self.name}' cannot run a job in an image", hint=hint)
        super().accept(batch, warn)
        spec, saved = batch.specs[0], list(self.greeting.sbatch or ())
        options, script = saved, script_of(spec.context, batch.captured)
        if script and (lines := list(_arguments_in(script, warn))):
            own = (spec.session.section(Placement) or Placement()).options
            options = [*saved, *lines, *_arguments(map(Assignment.parse, own))]
        text = "\n".join([*spec.context.command, script.text if script else ""])
        has_steps = bool(re.search(r"^[^#\n]*\bsrun\b", text, re.M))
        if (options := [_for_runner(each, has_steps) for each in options]) != saved:
            self._connected.ask("sbatch", options=options)


def _arguments(assignments: Iterable[Assignment]) -> Iterator[str]:
    """Of two that disagree, sbatch obeys the later."""
    for name, value in assignments:
        if any(name == each.name for each in _FOR_SBATCH):
            yield sbatch_argument(value if name == "sbatch" else f"{name}={value}")


def _arguments_in(script: "BatchScript", warn: Warn) -> Iterator[str]:
    passed_over = []
    for option in script.options():
        if (name := option.partition("=")[0]) in _HARMLESS or option in (
            "export=ALL",
            "export=NONE",
        ):
            passed_over.append(f"--{name}")
            continue
        try:
            yield sbatch_argument(option)
        except Failure as failure:
            failure.message = f"in '{script.path}', {failure.message}"
            raise
    if passed_over:
        warn(f"in '{script.path}', these do not apply to a job: {', '.join(passed_over)}")


def _for_runner(argument: str, has_steps: bool) -> str:
    """Without "B:" only srun's steps are warned, and the command may have none."""
    match = re.fullmatch(r"--sig(?:n|na|nal)?=(?:([BR]+):)?(?:SIG)?(\w+)(@\d+)?", argument, re.I)
    flags = (match[1] or "").upper() if match else ""
    if not match or (has_steps and "B" not in flags):
        return argument
    from git_teleport.runner.slurm import warning

    name = _SIGNAL_NUMBERS.get(match[2], match[2].upper())
    if name not in ("TERM", *warning.PASSED_ON):
        hint = f"use TERM, {', '.join(warning.PASSED_ON[:-1])}"
        raise Failure("bad_option", f"the signal {match[2]} cannot warn a job", hint=hint)
    name = str(warning.FOR_SIGTERM) if name == "TERM" else name
    return f"--signal={'R' * ('R' in flags)}B:{name}{match[3] or ''}"


def sbatch_argument(option: str) -> str:
    """`NAME[=VALUE]` as one argument."""
    if not (match := _OPTION.fullmatch(option)):
        hint = "write its long name and its value, as in mem=8G"
        raise Failure("bad_option", f"'{option}' is not an option of sbatch", hint=hint)
    for why, names in _RESERVED.items():
        if any(name.startswith(match[1]) for name in names):  # sbatch takes abbreviations
            raise Failure("bad_option", f"sbatch's --{match[1]} cannot be used here", hint=why)
    return f"--{match[1]}{match[2] or ''}"
