"""The verbs that start jobs and find them again."""

import contextlib
import os
from collections.abc import Generator, Iterable, Mapping
from typing import TYPE_CHECKING, BinaryIO

from git_teleport import caller
from git_teleport.api.base import Actor, PathName, as_words
from git_teleport.errors import Failure

if TYPE_CHECKING:
    from git_teleport.jobs.copy.copy import CopyReceipt
    from git_teleport.jobs.details import JobDetails
    from git_teleport.jobs.job import Job, LaunchReceipt
    from git_teleport.jobs.options import RunOptions
    from git_teleport.jobs.project_file import NamedJob
    from git_teleport.jobs.state import Notification
    from git_teleport.model.session import Screen


class JobVerbs(Actor):
    def run(
        self,
        argv: Iterable[PathName] = (),
        *,
        job: str | None = None,
        setup: bool = True,
        env: str | None = None,
        message: str | None = None,
        timeout: float | None = None,
        grace: float | None = None,
        fresh: bool = False,
        after: str | None = None,
        image: str | None = None,
        network: bool = True,
        input: bool = False,
        terminal: "Screen | None" = None,
        variables: Mapping[str, str] | None = None,
        secrets: Mapping[str, str] | None = None,
        artifacts: PathName | Iterable[PathName] = (),
        branch: str | None = None,
        push: bool = False,
        agent: str | None = None,
        prompt: str | None = None,
    ) -> "Job":
        """Start a command or an agent on a snapshot, and return at once. `launch` does more.

        With the name of a `job` in the project file, `argv` are its further arguments.
        """
        from git_teleport.jobs.options import RunOptions

        if isinstance(argv, str | bytes):
            hint = "for a shell command, give ['sh', '-c', COMMAND]"
            raise Failure("usage", "argv must be a list of words", hint=hint)
        set_here = {*(variables or ()), *(secrets or ())}
        if job and any(j.name == job and j.matrix.keys() - set_here for j in self.named_jobs()):
            hint = "start them all with launch(RunOptions(job=NAME)), or give `variables` for one"
            raise Failure("usage", f"the job '{job}' is a matrix of several", hint=hint)
        options = RunOptions(
            command=as_words(argv),
            job=job,
            no_setup=not setup,
            env=env,
            message=message,
            timeout=timeout,
            grace=grace,
            fresh=fresh,
            after=after,
            image=image,
            no_network=not network,
            input=input,
            terminal=terminal,
            variables=variables or {},
            secrets=secrets or {},
            artifacts=as_words(artifacts),
            branch=branch,
            push=push,
            agent=agent,
            prompt=prompt,
        )
        return self.launch(options).jobs[0]

    def named_jobs(self) -> list["NamedJob"]:
        """Those in this checkout's .teleport.toml."""
        from git_teleport.jobs.project import project_here
        from git_teleport.repo.checkout import Checkout

        with self._acting():
            return list(project_here(Checkout.current()).jobs.values())

    def launch(
        self,
        options: "RunOptions",
        *,
        after: str | None = None,
        repeat: str | None = None,
        watching: contextlib.ExitStack | None = None,
    ) -> "LaunchReceipt":
        """All that `git teleport run` can start, or with `after`, that agent job's next turn.

        With `repeat` it is `rerun`. The jobs notify nobody until `watching` closes.
        """
        from git_teleport.jobs.launch import Launcher

        with self._acting():
            launcher = Launcher(self._progress, self._warn, watching)
            if options.after is not None:
                earlier = self.job(options.after)
                options = options._replace(after=earlier.id, env=options.env or earlier.environment)
            if repeat is not None:
                from git_teleport.jobs.rerun import rerun

                launched = rerun(repeat, options, launcher, self._store)
            elif after is None:
                launched = launcher.run(options, self._store)
            else:
                from git_teleport.jobs.job import LaunchReceipt
                from git_teleport.jobs.turn import next_turn, steer

                earlier = self.job(after)
                if watching:
                    watching.enter_context(earlier.state.watched())
                if steer(earlier.state, options, lambda offset: earlier.stream(offset=offset)):
                    return LaunchReceipt.of_running(earlier)
                earlier.require_ended()
                launched = next_turn(earlier.state, options, launcher, self._store)
            from git_teleport.jobs.job import Job, LaunchReceipt

            jobs = [Job(state, self._acting, self._warn) for state in launched.jobs]
            return LaunchReceipt.of(launched, jobs)

    def run_on_change(self, options: "RunOptions") -> Generator["LaunchReceipt", None, None]:
        """`run --watch`: launches now, and again after each change, which cancels a run under way.

        Asking for the next waits for that, and deletes the last. Closing this cancels the last.
        """
        from git_teleport.jobs.job import Job, LaunchReceipt
        from git_teleport.jobs.watch_loop import WatchLoop

        with self._acting():
            loop = WatchLoop(options, self._store, self._progress, self._warn)
        with contextlib.closing(loop.runs()) as runs:
            for launched in runs:
                jobs = [Job(state, self._acting, self._warn) for state in launched.jobs]
                yield LaunchReceipt.of(launched, jobs)

    def say(
        self,
        id: str,
        text: str,
        *,
        interrupt: bool = False,
        secrets: Mapping[str, str] | None = None,
    ) -> "Job":
        """An agent's next turn. Returns the job that has it: its own, unless that had ended."""
        from git_teleport.jobs.options import RunOptions

        options = RunOptions(prompt=text, interrupt=interrupt, secrets=secrets or {})
        return self.launch(options, after=id).jobs[0]

    def rerun(
        self,
        id: str | None = None,
        *,
        env: str | None = None,
        secrets: Mapping[str, str] | None = None,
        fresh: bool = False,
    ) -> "Job":
        """Repeat a job on the work that it was given. Its `secrets` have to be given again."""
        from git_teleport.jobs.options import RunOptions

        options = RunOptions(env=env, secrets=secrets or {}, fresh=fresh)
        return self.launch(options, repeat=self.job().id if id is None else id).jobs[0]

    def job(self, id: str | None = None, *, to_stop: bool = False) -> "Job":
        """One that was started here, or on another machine that uses the same store.

        By default this checkout's latest, which `to_stop` takes only if no other could be meant.
        """
        from git_teleport.jobs.job import Job, find_job
        from git_teleport.jobs.latest import job_to_stop, latest_job

        with self._acting():
            latest = job_to_stop if to_stop else latest_job
            return Job(
                latest() if id is None else find_job(id, self._store), self._acting, self._warn
            )

    def latest_jobs(self) -> list["Job"]:
        """This checkout's latest, with the rest of its matrix."""
        from git_teleport.jobs.latest import latest_launch

        with self._acting():
            return [self.job(each.id) for each in latest_launch()]

    def job_details(self, id: str | None = None) -> "JobDetails":
        """A job's command, where and how long it has run, or why it waits."""
        from git_teleport.jobs.details import details_of, record_named

        with self._acting():
            here = self._surroundings()
            return details_of(here, record_named(here, id or self.job().id), self._warn)

    def copy(
        self,
        id: str | None,
        path: PathName,
        destination: PathName | BinaryIO,
        *,
        earlier: bool = False,
        force: bool = False,
    ) -> "CopyReceipt":
        """Fetch a file or a folder from a job's checkout, while it runs or afterwards."""
        from git_teleport.jobs.copy.copy import JobCopy

        with self._acting():
            copy = JobCopy(self.job(id).state, os.fspath(path), self._progress)
            if not isinstance(destination, str | os.PathLike):
                return copy.to_stream(destination, earlier=earlier)
            is_folder = os.fspath(destination).endswith("/")
            return copy.to(
                caller.path(destination), is_folder=is_folder, earlier=earlier, force=force
            )

    def inbox(self, *, peek: bool = False, here: bool = False) -> list["Notification"]:
        """How jobs ended that nobody watched. `here` is quick, and for this checkout's alone."""
        from git_teleport.jobs.follow import inbox

        with self._acting():
            directory = caller.directory() if here else None
            if not here and self._has_hub():
                from git_teleport.jobs.schedules.hub_firings import collect_all

                collect_all(self._store, self._warn)
            return inbox(directory, self._warn, peek=peek, patient=not here)
