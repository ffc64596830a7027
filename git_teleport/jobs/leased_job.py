"""One of a hub's jobs on a worker. Only the worker holds the token; the runner is a new process."""

import contextlib
import hashlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from git_teleport import disk
from git_teleport.agents.choose import BUILT_IN, configured_agent, configured_mode
from git_teleport.errors import Failure
from git_teleport.jobs.confinement import NO_CONFINEMENT, Confinement
from git_teleport.jobs.stored_log import batches_of
from git_teleport.model.events import Control, NeedsHistory, dump_event, parse_event
from git_teleport.model.job import JobSpec, instructions
from git_teleport.model.result import LOST, Result
from git_teleport.model.sections import History, metadata_of
from git_teleport.model.status import Status
from git_teleport.repo.config import Config
from git_teleport.repo.git import unlocated_environment
from git_teleport.runner.dead_mans_switch import if_we_die
from git_teleport.runner.folder import Folder
from git_teleport.runner.mirror import HOME_VARIABLE, Mirror, checkouts_home
from git_teleport.runner.run import PRIVATE_VARIABLES
from git_teleport.stores.hub.queue import Claim
from git_teleport.stores.hub.store import HubStore

_HISTORY_PATIENCE = 600
_OUTAGE_PATIENCE = 3600  # for each job, in all


class LeasedJob:
    """`store` acts under the claim's lease, and outwaits outages that a command would not."""

    def __init__(
        self,
        claim: Claim,
        store: HubStore,
        folder: Folder,
        stop: threading.Event,
        confinement: Confinement = NO_CONFINEMENT,
    ) -> None:
        self._confinement = confinement
        self._claim, self._id, self._store, self._folder = claim, claim.session.id, store, folder
        self._stop, self._done = stop, threading.Event()
        self._is_course_told = False
        self._patience: float = _OUTAGE_PATIENCE
        store.hub.policy = claim.store.hub.policy._replace(persists=self._persists)
        # Users share neither history nor build caches.
        owner = hashlib.sha256(f"{claim.store.location}\0{claim.owner}".encode()).hexdigest()[:16]
        self._checkouts = checkouts_home() / f"user-{owner}"

    @contextlib.contextmanager
    def leased(self) -> Iterator[None]:
        threading.Thread(target=self._keep_lease, daemon=True).start()
        try:
            yield
        finally:
            self._done.set()

    def carry_out(self, agent: str | None, wrapper: str | None, config: Config) -> Result:
        folder, session = self._folder, self._claim.session
        try:
            spec = JobSpec.of(session, self._store.events(self._id))
            spec.check()
            if "image" in session.requires and not spec.context.image:
                message = "the hub has dropped the job's image"
                raise Failure("version_mismatch", message, hint="upgrade git-teleport on the hub")
            spec = self._confinement.applied_to(spec)
            folder.prepare(_with_agent(spec, agent, config) if spec.is_for_agent else spec)
            self._download_inputs(spec)
            with _cancelled_if_we_die(folder.path):
                result = self._start_runner(wrapper)
                # Only a checkout that launched it has history to give.
                can_ask = result.reason == "missing_base" and session.work.checkout_id
                if can_ask and (history := self._ask_for_history()):
                    self._download(history.file_id, folder.history / "whole")
                    (folder.path / "result").unlink()
                    result = self._start_runner(wrapper)
            return result
        except (Failure, OSError) as error:
            return folder.result() or Result.of_failure(Failure.of(error))

    def _persists(self, delay: float) -> bool:
        self._patience -= delay
        return self._patience > 0 and not self._stop.is_set()

    def _keep_lease(self) -> None:
        cursor = count = 0
        while not self._done.is_set():
            try:
                is_cancelled, events, cursor = self._claim.heartbeat(wait=True, after=cursor)
                for control in map(parse_event, events):
                    if isinstance(control, Control):
                        controls, count = self._folder.controls, count + 1
                        controls.put(control, controls.name_for(control, count))
                if is_cancelled:
                    self._stop.set()
                    self._done.wait(self._claim.lease_seconds / 3)
            except (Failure, OSError) as error:
                if Failure.of(error).code == "lease_lost":
                    self._stop.set()
                    return
                self._done.wait(1)

    def _download_inputs(self, spec: JobSpec) -> None:
        folder, context = self._folder, spec.context
        have = (mirror := Mirror(spec.checkout_key, self._checkouts)).tips()
        for file_id in set(context.view.file_ids).difference(mirror.kept.names()):
            self._download(file_id, folder.arrivals / file_id)
        tips = [*spec.session.work.base_tips, *[""] * len(context.base_file_ids)]
        for number, (file_id, tip) in enumerate(zip(context.base_file_ids, tips, strict=False)):
            if tip not in have:
                self._download(file_id, folder.history / f"{number:04}")
        if context.seed_bundle_file_id:
            self._download(context.seed_bundle_file_id, folder.seed)
        if transcript := spec.session.transcript:
            self._download(transcript.file_id, folder.conversation)

    def _download(self, file_id: str, path: Path) -> None:
        disk.private_directory(path.parent)
        with disk.replacing(path, durable=False) as file:
            file.writelines(self._store.read_file(file_id))

    def runner(
        self, wrapper: str | None, stdout: IO[bytes] | None = None
    ) -> subprocess.Popen[bytes]:
        folder = self._folder
        command = [sys.executable, "-P", "-m", "git_teleport.runner", str(folder.path)]
        if wrapper:
            command = ["/bin/sh", "-c", f'{wrapper} "$@"', "wrapper", *command]
        environment = {
            k: v for k, v in unlocated_environment().items() if k not in PRIVATE_VARIABLES
        }
        environment[HOME_VARIABLE] = str(disk.private_directory(self._checkouts))
        environment["GIT_TELEPORT_JOB_DIR"] = str(folder.path)
        return subprocess.Popen(
            command,
            env=environment,
            cwd=folder.path,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            start_new_session=True,
        )

    def _start_runner(self, wrapper: str | None) -> Result:
        folder = self._folder
        folder.leave_variables(self._claim.environment_variables)
        with self.runner(wrapper) as runner:

            def goes_on() -> bool:
                if self._stop.is_set():
                    folder.cancel()
                self._tell_course()
                return runner.poll() is None

            try:
                send_output(self._store, self._id, folder.streams.tail(goes_on))
            except BaseException:
                folder.cancel()
                raise
        died = f"its runner exited with status {runner.returncode} before the job ended"
        return folder.result() or Result(summary=died, reason=LOST)

    def _tell_course(self) -> None:
        """Once it has run for long enough that someone may ask. Its result says the rest."""
        if self._is_course_told or not (course := self._folder.course()).started_at:
            return
        if not course.ended_at and time.time() > course.started_at + 0.5:
            self._is_course_told = True
            with contextlib.suppress(Failure), self._store.draft(self._id) as draft:
                draft.amend(metadata=metadata_of(course))

    def _ask_for_history(self) -> History | None:
        deadline = time.monotonic() + _HISTORY_PATIENCE
        self._store.append_events(self._id, [dump_event(NeedsHistory())])
        while time.monotonic() < deadline and not self._stop.wait(0.5):
            if history := self._store.session(self._id).section(History):
                return history
        return None


def left_by_lost_worker(folder: Folder) -> Result:
    """Nobody asked for the cancellation that its death brought about."""
    result = folder.result() or Result(Status.CANCELLED)
    was_stopped = result.status == Status.CANCELLED and not (folder.path / "cancel").is_file()
    lost = result._replace(status=Status.FAILED, reason=LOST, summary="its worker was lost")
    return lost if was_stopped else result


def send_output(store: HubStore, job_id: str, chunks: Iterator[bytes]) -> None:
    """A gap in the log, from a long outage or a full quota, is no reason to lose the job."""
    for batch in batches_of(chunks):
        with contextlib.suppress(Failure):
            store.append_events(job_id, [dump_event(each) for each in batch])


def _with_agent(spec: JobSpec, default: str | None, config: Config) -> JobSpec:
    """What the job leaves open is as the worker is configured."""
    context = spec.context
    if not (name := context.agent or default):
        hint = "name one in session_context, or start the worker with --agent NAME"
        raise Failure("bad_job", "the job has no command, and its worker has no agent", hint=hint)
    if not (context.agent_command or context.agent in BUILT_IN):
        context = context._replace(
            agent=name, agent_command=configured_agent(config, name).template
        )
    mode = spec.permission_mode or configured_mode(config, name)
    return spec.with_context(context)._replace(events=instructions(spec.prompt, mode))


def _cancelled_if_we_die(folder: Path) -> contextlib.AbstractContextManager[None]:
    """The hub fails a job whose worker is lost, so it must not go on unseen, wrapped or not."""
    script = "mkdir cancel; rm -f variables"  # unlike ">", mkdir follows no link
    return if_we_die(script, cwd=folder, environment={"PATH": os.environ.get("PATH", os.defpath)})
