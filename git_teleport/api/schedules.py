"""The verbs of `git teleport schedule`."""

from typing import TYPE_CHECKING

from git_teleport.api.jobs import JobVerbs

if TYPE_CHECKING:
    from git_teleport.jobs.job import Job
    from git_teleport.jobs.options import RunOptions
    from git_teleport.jobs.schedules.agenda import Agenda, ListedSchedule


class ScheduleVerbs(JobVerbs):
    def add_schedule(
        self,
        name: str,
        cron: str,
        options: "RunOptions",
        *,
        tz: str | None = None,
        line: str | None = None,
        replace: bool = False,
    ) -> "ListedSchedule":
        """Run what `options` describe at each time of `cron`, by default in this machine's zone.

        The input is the newest sent work on `line`, or else `options.revision` on the remote.
        """
        from git_teleport.jobs.schedules.description import own_zone
        from git_teleport.model.schedule import Schedule

        with self._acting():
            line = line and line.removeprefix("refs/heads/")
            wanted = Schedule(name, cron, (), own_zone() if tz is None else tz, line)
            return self._agenda().add(wanted, options, replace=replace)

    def schedules(self) -> list["ListedSchedule"]:
        """This machine's and the hub's, of every repository."""
        with self._acting():
            return self._agenda().all()

    def schedule(self, name: str) -> "ListedSchedule":
        with self._acting():
            return self._agenda().get(name)

    def run_schedule(self, name: str) -> list["Job"]:
        """Fire it now, even if it is paused, and return at once."""
        with self._acting():
            return [self.job(job_id) for job_id in self._agenda().run(name)]

    def pause_schedule(self, name: str) -> "ListedSchedule":
        with self._acting():
            return self._agenda().pause(name)

    def resume_schedule(self, name: str) -> "ListedSchedule":
        """From its next time on."""
        with self._acting():
            return self._agenda().unpause(name)

    def remove_schedule(self, name: str) -> None:
        """Its jobs stay, and one that is under way goes on."""
        with self._acting():
            self._agenda().remove(name)

    def _agenda(self) -> "Agenda":
        from git_teleport.jobs.schedules.agenda import Agenda

        return Agenda(self._store, self._progress, self._warn)
