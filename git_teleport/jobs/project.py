"""Finding a checkout's project file, and filling a run's options in from it."""

import shlex
import shutil
from typing import TYPE_CHECKING

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.jobs import matrix
from git_teleport.jobs.options import RunOptions
from git_teleport.jobs.project_file import (
    FILE_NAME,
    MAX_SIZE,
    NamedJob,
    Project,
    bad_file,
    closest,
    parse_project,
)
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout

if TYPE_CHECKING:  # completion does without it
    from git_teleport.seed.capture.capture import Capture


def project_here(checkout: Checkout) -> Project:
    """As the work tree has it, even if the file is ignored."""
    if (path := checkout.top / FILE_NAME).is_symlink() or (path.exists() and not path.is_file()):
        raise _not_a_file()
    try:
        with open(path, "rb") as file:
            return parse_project(file.read(MAX_SIZE + 1))
    except FileNotFoundError:
        return Project()


def project_of(captured: "Capture", options: RunOptions) -> Project:
    """A job on a commit obeys that commit's file, so that no edit can change its verdict."""
    checkout, objects, name = captured.checkout, captured.objects, FILE_NAME.encode()
    if options.no_setup and not (options.job or options.may_name_job):
        return Project()  # so a mistake in the file need not stop a plain command
    if options.revision is None:
        return project_here(checkout)
    for mode, _, oid in (e for e in objects.entries(captured.snapshot.head_tree) if e[1] == name):
        if not mode.startswith(b"100"):
            raise _not_a_file()
        return parse_project(checkout.online.run("cat-file", "blob", oid.hex()))
    is_personal = (checkout.top / FILE_NAME).exists() and checkout.ignored_among([name])
    return project_here(checkout) if is_personal else Project()


def job_meant(project: Project, options: RunOptions, warn: Warn) -> NamedJob | None:
    if options.job is not None and options.job not in project.jobs:
        near = closest(options.job, project.jobs)
        known = f"it has {', '.join(project.jobs)}" if project.jobs else None
        hint = f"did you mean '{near}'?" if near else known or f"add [jobs.{options.job}] to it"
        raise Failure("unknown_job", f"{FILE_NAME} names no job '{options.job}'", hint=hint)
    name = options.job or (options.command[0] if options.may_name_job and options.command else "")
    is_unknown = name and project.jobs and name not in project.jobs
    # Only a warning: where the job runs, there may be such a program.
    if is_unknown and (near := closest(name, project.jobs)) and not _is_program(name):
        warn(f"'{name}' is taken for a command; did you mean the job '{near}'?")
    return project.jobs.get(name)


def with_job(options: RunOptions, job: NamedJob) -> RunOptions:
    """What the user gave wins over what the file says."""
    arguments = list(options.command[0 if options.job else 1 :])
    if arguments[:1] == ["--"]:
        del arguments[0]
    given = {*options.secrets, *options.variables, *(a.partition("=")[0] for a in options.matrix)}
    axes = (matrix.axis(name, values) for name, values in job.matrix.items() if name not in given)
    plain = {name: value for name, value in job.variables.items() if name not in given}
    filled = options._replace(
        job=job.name,
        command=job.words(arguments),
        message=options.message or shlex.join([job.name, *arguments]),
        timeout=options.timeout or job.timeout,
        image=job.image if options.image is None else options.image,
        variables={**plain, **options.variables},
        matrix=(*axes, *options.matrix),
        no_setup=options.no_setup or not job.setup,
    )
    filled.check()
    return filled


def _is_program(name: str) -> bool:
    return "/" in name or bool(shutil.which(name, path=caller.environ().get("PATH")))


def _not_a_file() -> Failure:
    return bad_file("it is not a regular file", "put the file itself there, and not a link to it")
