"""Firing one of this machine's schedules. It adds objects to the repository, and nothing else."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from git_teleport import caller, keychain
from git_teleport.errors import Failure
from git_teleport.jobs.follow import catch_up
from git_teleport.jobs.launch import Launcher
from git_teleport.jobs.schedules import local, notices
from git_teleport.jobs.schedules.local import LocalSchedule
from git_teleport.jobs.schedules.local_launch import launch_fired
from git_teleport.jobs.schedules.rules import Halt, Steward
from git_teleport.jobs.state import JobState
from git_teleport.model.job import JobSpec
from git_teleport.model.schedule import Schedule
from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import unlocated_environment
from git_teleport.session.service.unattended import unattended_environment, with_impatient_ssh
from git_teleport.session.service.whereabouts import any_work_tree
from git_teleport.session.watched import Watched, has_work_tree


class LocalSteward(Steward):
    def __init__(self, entry: LocalSchedule, launcher: Launcher) -> None:
        self.entry, self._launcher = entry, launcher
        self.told: list[JobState] = []

    def secrets(self) -> dict[str, str]:
        if not self.entry.keyring_entry:
            return {}
        with contextlib.suppress(ValueError):
            return dict(json.loads(keychain.get(self.entry.keyring_entry) or ""))
        hint = "give them again, with 'git teleport schedule add --replace'"
        raise Halt("variables_lost", "the keyring no longer has its variables", hint=hint)

    def statuses(self, job_ids: Sequence[str]) -> list[str]:
        jobs = [job for job in map(JobState, job_ids) if job.exists]
        catch_up(job for job in jobs if not job.has_ended)  # a reboot takes their supervisors
        return [job.status for job in jobs]

    def start(self, schedule: Schedule, specs: Sequence[JobSpec]) -> Sequence[str]:
        try:
            if not (checkout := Checkout.rooted_at(Path(self.entry.checkout))):
                hint = "where it is now, run 'git teleport schedule add --replace'"
                raise Failure("repository_missing", f"'{self.entry.checkout}' has gone", hint=hint)
            return launch_fired(checkout, schedule, specs, self.secrets(), self._launcher)
        except (Failure, OSError) as error:
            if self.statuses([spec.id for spec in specs]):  # too late to stop them
                return [Failure.of(error).message]
            raise Failure.of(error) from None

    def tell(self, record: Session) -> None:
        """No store is told: it may be what is wrong."""
        self.told.append(notices.leave(record, self.entry.checkout, self.entry.git_dir))

    def save(self, schedule: Schedule) -> None:
        if schedule != self.entry.schedule and schedule.jobs:
            self.entry = self.entry._replace(schedule=schedule)
            self.entry.save()


@contextlib.contextmanager
def steward_of(name: str, launcher: Launcher, *, is_attended: bool) -> Iterator[LocalSteward]:
    """In its checkout, with the way to the store as it was when the schedule was added."""
    with contextlib.ExitStack() as acting, contextlib.ExitStack() as holding:
        entry = holding.enter_context(local.held(name))
        acting.enter_context(caller.acting_in(Path("/"), unlocated_environment()))
        repository = Watched(entry.home, variables=entry.variables, stamp=entry.stamp)
        acting.enter_context(caller.acting_in(Path("/"), environment := repository.environment()))
        if entry.stamp and not has_work_tree(Path(entry.checkout)):
            with contextlib.suppress(Failure):  # its firings say that it has gone
                if other := any_work_tree(repository):
                    (entry := entry.in_checkout(other)).save()
        top = Path(entry.checkout if Path(entry.checkout).is_dir() else "/")
        acting.enter_context(caller.acting_in(top, environment))
        if not is_attended:
            environment = unattended_environment(with_impatient_ssh(Config.read()))
            acting.enter_context(caller.acting_in(top, environment))
        steward = LocalSteward(entry, launcher)
        try:
            yield steward
        finally:
            holding.close()
            for job in steward.told:
                notices.announce(job)
