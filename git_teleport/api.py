"""What each verb does, without a terminal. The command line is a thin layer on this.

A method imports what it needs when it is called, since start-up is most of an everyday command.
"""

import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from git_teleport import caller, notices
from git_teleport.errors import Failure
from git_teleport.progress import Progress, Warn, silent, unheard
from git_teleport.repo.git import LOCATING_VARIABLES

if TYPE_CHECKING:
    from git_teleport.integration.service import ServiceReceipt
    from git_teleport.integration.setup.questions import Questions, SetupOptions
    from git_teleport.integration.setup.setup import SetupReceipt
    from git_teleport.jobs.copy.copy import CopyReceipt
    from git_teleport.jobs.details import JobDetails
    from git_teleport.jobs.gc import GcReceipt
    from git_teleport.jobs.job import Job, LaunchReceipt
    from git_teleport.jobs.options import RunOptions
    from git_teleport.jobs.project_file import NamedJob
    from git_teleport.jobs.state import Notification
    from git_teleport.model.session import Screen
    from git_teleport.session.destination import Ask
    from git_teleport.session.diff import DiffReceipt, ReadPatch
    from git_teleport.session.find import ListedSession
    from git_teleport.session.lines.choice import ChooseLine
    from git_teleport.session.lines.status import StatusReceipt
    from git_teleport.session.receipts import (
        DeliveryReceipt,
        RestoreReceipt,
        ResumeReceipt,
        SeedReceipt,
        SendReceipt,
        UndoReceipt,
    )
    from git_teleport.session.service.errands import WatchEvent
    from git_teleport.session.surroundings import Surroundings
    from git_teleport.session.sync.report import SyncReceipt
    from git_teleport.session.watched import WatchTerms
    from git_teleport.stores.encryption.identities import AskPassphrase, PublicKey

PathName = str | os.PathLike[str]


class Teleport:
    """`git teleport`, as if it were run in `path` with the variables `environ`.

    With no `path` it acts where the process's own git would. Each call reads the configuration
    afresh, and raises `Failure` if it cannot do what was asked.
    """

    def __init__(
        self,
        path: PathName | None = None,
        *,
        environ: Mapping[str, str] | None = None,
        store: PathName | None = None,
        progress: Progress = silent,
        warn: Warn = unheard,
        notice: Warn = unheard,
    ) -> None:
        self._environment = dict(os.environ if environ is None else environ)
        self._directory: Path | None = None
        if path is not None:
            with caller.acting_in(None, self._environment):
                self._directory = Path(os.path.realpath(caller.path(path)))
            for name in LOCATING_VARIABLES:  # a hook's would name another repository
                self._environment.pop(name, None)
        self._store = None if store is None else os.fspath(store)
        self._progress, self._warn, self._notice = progress, warn, notice

    def send(
        self,
        message: str | None = None,
        *,
        untracked: bool | None = None,
        include: PathName | Iterable[PathName] = (),
        exclude: PathName | Iterable[PathName] = (),
        self_contained: bool = False,
        scope: str | None = None,
        max_size: int | None = None,
        transcript: str | None = None,
        redact: bool = False,
        memory: bool | None = None,
        recipients: PathName | Iterable[PathName] | None = None,
        force: bool = False,
        dry_run: bool = False,
    ) -> "SendReceipt":
        """Put the checkout's commits, index, edits and untracked files in the store.

        With `recipients`, which are public keys or files of them, it is for those people.
        """
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session.snapshot import CaptureOptions, take_snapshot
        from git_teleport.stores.choose import open_store

        _require_scope(scope)
        with self._acting():
            checkout = Checkout.current()
            options = CaptureOptions(untracked, _pathspecs(include), _pathspecs(exclude))
            asked = (message, self_contained, scope, max_size, transcript, redact)
            if recipients is not None:
                from git_teleport.session.handover.dispatch import hand_over
                from git_teleport.session.send import Sending

                keys, how = _pathspecs(recipients), Sending(*asked, memory=memory)
                reports = self._progress, self._warn
                return hand_over(
                    checkout, keys, self._store, options, how, *reports, dry_run=dry_run
                )
            store = open_store(self._store, checkout.config)
            captured = take_snapshot(checkout, options, store, warn=self._warn)
            from git_teleport.session.send import (
                Sending,
                receipt_of,
                receipt_of_earlier,
                rehearse,
                send,
                sent_before,
            )

            how = Sending(*asked, memory=memory)
            if not force and (earlier := sent_before(captured, store, how)):
                return receipt_of_earlier(earlier, captured, store)
            if dry_run:
                return receipt_of(rehearse(captured, store, how), captured, store, dry_run=True)
            return receipt_of(send(captured, store, how, self._progress), captured, store)

    def resume(
        self,
        id: str | None = None,
        *,
        into: PathName | None = None,
        merge: bool = False,
        allow_conflicts: bool = False,
        stash: bool = False,
        worktree: bool = False,
        require_transcript: bool = False,
        dry_run: bool = False,
        ask: "Ask | None" = None,
        choose: "ChooseLine | None" = None,
        identities: PathName | Iterable[PathName] = (),
        passphrase: "AskPassphrase | None" = None,
    ) -> "ResumeReceipt":
        """Continue sent work, by its id or its branch. By default, whatever is newer than ours."""
        from git_teleport.session.destination import chosen_way
        from git_teleport.session.resume import ResumeOptions, resume
        from git_teleport.session.surroundings import surroundings

        with self._acting():
            way = chosen_way(
                stash=stash, worktree=worktree, merge=merge, allow_conflicts=allow_conflicts
            )
            directory = None if into is None else caller.path(into).resolve()
            options = ResumeOptions(
                directory, way, allow_conflicts, require_transcript, dry_run, ask, choose
            )
            files = [caller.path(each) for each in _pathspecs(identities)]
            here = surroundings(self._store, id, files, passphrase)
            return resume(here, id, options, self._progress, self._warn)

    def send_to(
        self,
        peer: str,
        message: str | None = None,
        *,
        untracked: bool | None = None,
        include: PathName | Iterable[PathName] = (),
        exclude: PathName | Iterable[PathName] = (),
        scope: str | None = None,
        max_size: int | None = None,
        transcript: str | None = None,
        redact: bool = False,
        memory: bool | None = None,
        merge: bool = False,
        allow_conflicts: bool = False,
        stash: bool = False,
        worktree: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> "DeliveryReceipt":
        """Put the work straight into the checkout at `peer`, HOST[:DIR], over ssh."""
        from git_teleport.direct.errand import GiveOptions, TakeOptions
        from git_teleport.direct.near import send_to
        from git_teleport.session.destination import chosen_way

        _require_scope(scope)
        way = chosen_way(
            stash=stash, worktree=worktree, merge=merge, allow_conflicts=allow_conflicts
        )
        paths = (*_pathspecs(include),), (*_pathspecs(exclude),)
        giving = GiveOptions(
            message, untracked, *paths, scope, max_size, transcript, redact, force, dry_run, memory
        )
        with self._acting():
            taking = TakeOptions(way, allow_conflicts, force, dry_run)
            return send_to(peer, giving, taking, self._progress, self._warn)

    def resume_from(
        self,
        peer: str,
        *,
        into: PathName | None = None,
        merge: bool = False,
        allow_conflicts: bool = False,
        stash: bool = False,
        worktree: bool = False,
        untracked: bool | None = None,
        include: PathName | Iterable[PathName] = (),
        exclude: PathName | Iterable[PathName] = (),
        transcript: str | None = None,
        redact: bool = False,
        memory: bool | None = None,
        dry_run: bool = False,
        ask: "Ask | None" = None,
    ) -> "ResumeReceipt":
        """Take the work that is in the checkout at `peer`, HOST[:DIR], over ssh."""
        from git_teleport.direct.errand import GiveOptions, TakeOptions
        from git_teleport.direct.near import resume_from
        from git_teleport.session.destination import chosen_way

        way = chosen_way(
            stash=stash, worktree=worktree, merge=merge, allow_conflicts=allow_conflicts
        )
        paths = (*_pathspecs(include),), (*_pathspecs(exclude),)
        giving = GiveOptions(
            None,
            untracked,
            *paths,
            transcript=transcript,
            redact=redact,
            dry_run=dry_run,
            memory=memory,
        )
        with self._acting():
            directory = None if into is None else caller.path(into).resolve()
            taking = TakeOptions(way, allow_conflicts, dry_run=dry_run)
            return resume_from(peer, directory, giving, taking, ask, self._progress, self._warn)

    def sync(
        self,
        *,
        untracked: bool | None = None,
        include: PathName | Iterable[PathName] = (),
        exclude: PathName | Iterable[PathName] = (),
        dry_run: bool = False,
    ) -> "SyncReceipt":
        """Exchange every branch, work tree and stash. A line's failure is in the receipt."""
        from git_teleport.session.snapshot import CaptureOptions
        from git_teleport.session.sync.repositories import sync_here

        options = CaptureOptions(untracked, _pathspecs(include), _pathspecs(exclude))
        with self._acting():
            return sync_here(self._store, options, self._progress, self._warn, dry_run=dry_run)

    def sync_all(self, *, dry_run: bool = False) -> Iterator["SyncReceipt"]:
        """Sync each watched repository as it is reached. One's failure is in its receipt."""
        from git_teleport.session.sync.repositories import sync_watched, to_sync

        with self._acting():
            entries = to_sync()
        for entry in entries:
            with self._acting():
                receipt = sync_watched(entry, self._store, self._progress, self._warn, dry_run)
            yield receipt

    def status(self, *, all: bool = False, offline: bool = False) -> "StatusReceipt":
        """Where this checkout stands on each line of work. `offline` goes by what was last seen."""
        from git_teleport.session.lines.status import status

        with self._acting():
            receipt = status(self._store, self._warn, every=all, offline=offline)
            if not offline:
                from git_teleport.jobs.follow import settle

                settle(receipt.store, self._warn)
            return receipt

    def watch(
        self,
        hear: "Callable[[WatchEvent], None]" = lambda _: None,
        *,
        all: bool = False,
        once: bool = False,
        until: Callable[[], bool] = lambda: False,
        terms: "WatchTerms | None" = None,
    ) -> None:
        """Send this work tree's work, or `all` that are watched, whenever it has settled.

        `hear` is told what happens, and `until` is asked every second whether to stop.
        """
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session.service.service import Watch
        from git_teleport.session.watched import WatchTerms

        with self._acting():
            if all:
                watch = Watch(terms or WatchTerms(), self._store, hear, self._warn)
                return watch.all_once() if once else watch.everything(until)
            checkout = Checkout.current()
            watch = Watch((terms or WatchTerms()).typed_in(checkout), self._store, hear, self._warn)
            return watch.once(checkout) if once else watch.work_tree(checkout, until)

    def install_service(
        self, terms: "WatchTerms | None" = None, *, dry_run: bool = False
    ) -> "ServiceReceipt":
        """Add this repository to those that are watched, and have systemd or launchd watch them."""
        from git_teleport.integration.service import install
        from git_teleport.repo.checkout import Checkout

        with self._acting():
            checkout = Checkout.bare() or Checkout.current()
            return install(
                checkout, terms and terms.typed_in(checkout), self._store, dry_run=dry_run
            )

    def uninstall_service(self, *, all: bool = False, dry_run: bool = False) -> "ServiceReceipt":
        """Stop watching this repository, or `all`. The service goes with the last."""
        from git_teleport.integration.service import uninstall
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session.surroundings import checkout_if_any

        with self._acting():
            return uninstall(checkout_if_any() or Checkout.bare(), every=all, dry_run=dry_run)

    def undo(
        self, number: int = 1, *, on: str | None = None, dry_run: bool = False
    ) -> "UndoReceipt":
        """Put back what the last arrival replaced, or the `number`th last. `on` is HOST[:DIR]."""
        from git_teleport.repo.checkout import Checkout
        from git_teleport.session.undo import undo_arrival

        _require_positive("number", number)
        with self._acting():
            if on is not None:
                from git_teleport.direct.near import undo_on

                return undo_on(on, number, dry_run=dry_run)
            return undo_arrival(Checkout.current_or_bare(), number, dry_run=dry_run)

    def sessions(self, *, all: bool = False, limit: int | None = None) -> list["ListedSession"]:
        """This repository's sessions, or `all` that the store has. Newest first."""
        from git_teleport.jobs.follow import settle
        from git_teleport.session.find import recent_sessions
        from git_teleport.session.handover.upkeep import sent_handovers

        _require_positive("limit", limit)
        with self._acting():
            checkout, _, store = here = self._surroundings()
            settle(store.location, self._warn)
            found = recent_sessions(store, None if all else checkout, limit, self._warn)
            found += sent_handovers(
                here, self._warn, everywhere=all, is_store_named=bool(self._store)
            )
            return sorted(found, key=lambda each: each.created, reverse=True)[:limit]

    def diff(
        self,
        id: str | None = None,
        paths: PathName | Iterable[PathName] = (),
        *,
        stat: bool = False,
        uncommitted: bool = False,
        here: bool = False,
        binary: bool = False,
        job: bool = False,
        read: "ReadPatch | None" = None,
        identities: PathName | Iterable[PathName] = (),
        passphrase: "AskPassphrase | None" = None,
    ) -> "DiffReceipt":
        """A session's work as one patch. `read` is given its lines as they come, instead."""
        from git_teleport.session.diff import DiffOptions, diff
        from git_teleport.session.surroundings import surroundings

        options = DiffOptions(_pathspecs(paths), stat, uncommitted, here, binary, job)
        id = self.job().id if id is None else id
        with self._acting():
            files = [caller.path(each) for each in _pathspecs(identities)]
            around = surroundings(self._store, id, files, passphrase)
            return diff(around, id, options, read, self._progress)

    def create_seed(
        self,
        file: PathName | BinaryIO,
        *,
        scope: str | None = None,
        max_size: int | None = None,
        since: str | Iterable[str] = (),
        untracked: bool | None = None,
        include: PathName | Iterable[PathName] = (),
        exclude: PathName | Iterable[PathName] = (),
        force: bool = False,
        dry_run: bool = False,
    ) -> "SeedReceipt":
        """Write the checkout's history, index, edits and untracked files to `file`."""
        from git_teleport.session.seed_file import SeedFile, SeedOptions, create
        from git_teleport.session.snapshot import CaptureOptions

        _require_scope(scope)
        chosen = CaptureOptions(untracked, _pathspecs(include), _pathspecs(exclude))
        options = SeedOptions(chosen, scope, max_size, _pathspecs(since), force, dry_run)
        with self._acting():
            return create(SeedFile(file), options, self._progress, self._warn)

    def restore_seed(
        self,
        file: PathName | BinaryIO,
        into: PathName | None = None,
        *,
        stash: bool = False,
        worktree: bool = False,
        dry_run: bool = False,
        ask: "Ask | None" = None,
    ) -> "RestoreReceipt":
        """Recreate the work in `file` in a new directory, or in the checkout."""
        from git_teleport.session.destination import chosen_way
        from git_teleport.session.seed_file import SeedFile, restore

        way = chosen_way(stash=stash, worktree=worktree)
        with self._acting():
            directory = None if into is None else caller.path(into).resolve()
            return restore(SeedFile(file), directory, way, ask, self._progress, dry_run=dry_run)

    def public_keys(self) -> list["PublicKey"]:
        """What others can send for. If the user has no key of any kind, one is made."""
        from git_teleport.repo.config import Config
        from git_teleport.stores.encryption.identities import Identities

        with self._acting():
            return Identities(Config.read()).public_keys()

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
            command=_pathspecs(argv),
            job=job,
            no_setup=not setup,
            env=env,
            message=message,
            timeout=timeout,
            grace=grace,
            fresh=fresh,
            after=after,
            input=input,
            terminal=terminal,
            variables=variables or {},
            secrets=secrets or {},
            artifacts=_pathspecs(artifacts),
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
        from git_teleport.jobs.details import details_of

        with self._acting():
            here = self._surroundings()
            return details_of(here, here.store.session(id or self.job().id), self._warn)

    def copy(
        self,
        id: str | None,
        path: PathName,
        destination: PathName,
        *,
        earlier: bool = False,
        force: bool = False,
    ) -> "CopyReceipt":
        """Fetch a file or a folder from a job's checkout, while it runs or afterwards."""
        from git_teleport.jobs.copy.copy import JobCopy

        with self._acting():
            copy = JobCopy(self.job(id).state, os.fspath(path), self._progress)
            is_folder = os.fspath(destination).endswith("/")
            return copy.to(
                caller.path(destination), is_folder=is_folder, earlier=earlier, force=force
            )

    def inbox(self, *, peek: bool = False, here: bool = False) -> list["Notification"]:
        """How jobs ended that nobody watched. `here` is quick, and for this checkout's alone."""
        from git_teleport.jobs.follow import inbox

        with self._acting():
            directory = caller.directory() if here else None
            return inbox(directory, self._warn, peek=peek, patient=not here)

    def gc(
        self,
        older_than: float | None = None,
        *,
        all: bool = False,
        force: bool = False,
        dry_run: bool = False,
    ) -> "GcReceipt":
        """Delete what is superseded or closed, and sessions `older_than` so many seconds."""
        from git_teleport.jobs.gc import collect

        with self._acting():
            here = self._surroundings()
            return collect(
                here, older_than, self._warn, everywhere=all, force=force, dry_run=dry_run
            )

    def remove(self, *ids: str, force: bool = False, dry_run: bool = False) -> list[str]:
        """Delete sessions, whole lines, or uploaded files. Returns their whole ids."""
        from git_teleport.jobs.gc import remove
        from git_teleport.session.handover.upkeep import delete_handovers, removable_handovers

        with self._acting():
            handovers, removed = removable_handovers(ids, self._store, force=force), []
            if others := [name for name in ids if name not in handovers]:
                here = self._surroundings()
                removed = remove(here, others, self._warn, force=force, dry_run=dry_run)
            if not dry_run:
                delete_handovers(handovers)
            return [*removed, *handovers]

    def setup(
        self, options: "SetupOptions | None" = None, questions: "Questions | None" = None
    ) -> "SetupReceipt":
        """Make this instance's store the machine's. What `options` leave open is asked."""
        from git_teleport.integration.setup.questions import SetupOptions
        from git_teleport.integration.setup.setup import set_up

        with self._acting():
            return set_up(self._store, options or SetupOptions(), questions)

    def pairing_line(self) -> str:
        """The secret that `setup` takes as `line` on another machine."""
        from git_teleport.integration.setup.pairing import pairing_line

        with self._acting():
            return pairing_line(self._store)

    def undo_setup(self) -> list[str]:
        """Returns what was taken back."""
        from git_teleport.integration.setup_changes import SetupChanges

        with self._acting():
            return list(SetupChanges().undo())

    def _surroundings(self) -> "Surroundings":
        from git_teleport.session.surroundings import surroundings

        return surroundings(self._store)

    @contextlib.contextmanager
    def _acting(self) -> Iterator[None]:
        """Every use case runs inside this. A generator must not yield from within it."""
        if self._directory and not self._directory.is_dir():
            hint = "name a checkout, or the directory to make one in"
            raise Failure("not_found", f"there is no directory '{self._directory}'", hint=hint)
        try:
            with (
                caller.acting_in(self._directory, self._environment),
                notices.listening(self._notice),
            ):
                yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise Failure.of(error) from error


def _pathspecs(given: PathName | Iterable[PathName]) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    return [os.fspath(each) for each in given]


def _require_scope(scope: str | None) -> None:
    if scope not in (None, "auto", "all", "head", "squashed"):
        hint = "use auto, all, head or squashed"
        raise Failure("usage", f"there is no scope '{scope}'", hint=hint)


def _require_positive(name: str, number: int | None) -> None:
    if number is not None and number < 1:
        raise Failure("usage", f"{name} must be 1 or more, not {number}")
