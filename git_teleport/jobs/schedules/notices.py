"""A word about a schedule, left in this machine's inbox as if it were a job's result."""

from git_teleport import disk
from git_teleport.environments.definition import Definition
from git_teleport.jobs.state import JobState, Launch
from git_teleport.model.job import JobSpec
from git_teleport.model.result import Result
from git_teleport.model.session import Session
from git_teleport.notification import notify
from git_teleport.repo.config import Config
from git_teleport.stores.choose import chosen_location


def leave(record: Session, checkout: str, git_dir: str) -> JobState:
    job, config = JobState(record.id), Config.read()
    disk.private_directory(job.path)
    job.prepare(JobSpec(record))
    job.finish(record.result or Result())
    job.end()
    job.note_told(record.status)
    job.begin(
        Launch(
            Definition(record.environment_id or "", ""),
            chosen_location(None, config),
            None,
            checkout,
            git_dir,
            notify_command=config.get("teleport.notifyCommand"),
            adopted=True,
        )
    )
    job.settle()
    job.mark_unread()
    return job


def announce(job: JobState) -> None:
    """With no lock held: the user's command may take its time, or act on the schedule."""
    if command := (launch := job.launch()).notify_command:
        notify(command, job.notification()._asdict(), launch.checkout)
