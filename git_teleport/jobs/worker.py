"""Running a hub's jobs. Only this process holds the token; each runner is a new one without it."""

import codecs
import contextlib
import hashlib
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import disk
from git_teleport.environments.hub import HISTORY, NEEDS_HISTORY
from git_teleport.errors import Failure
from git_teleport.jobs import reconcile as recording
from git_teleport.jobs.order import parse_order
from git_teleport.model.result import LOST, Result
from git_teleport.repo.git import unlocated_environment
from git_teleport.runner.folder import Folder
from git_teleport.runner.mirror import HOME_VARIABLE, Mirror, checkouts_home
from git_teleport.runner.run import PRIVATE_VARIABLES
from git_teleport.stores.hub.queue import Claim, JobQueue, LeaseLost, output_event
from git_teleport.stores.hub.retry import Transient

_HISTORY_PATIENCE = 600
_OUTAGE_PATIENCE = 3600  # for each job, in all
_CLAIM_WAIT = 20
# Its input ends without a line only if the worker dies. Unlike ">", mkdir follows no link.
_DEAD_MANS_SWITCH = "read _ || { mkdir cancel; rm -f variables; }"


class Worker(NamedTuple):
    queue: JobQueue
    name: str
    users: Sequence[str]
    slots: int
    wrapper: str | None  # a shell command, which is given the runner's as its arguments
    report: Callable[[str], None]

    def serve(self) -> None:
        """Until it is interrupted. Its jobs are then cancelled, and their changes sent back."""
        self.queue.register(self.name, self.users)
        self.report(f"Serving {self.name} for {self.queue.store.location}")
        self._clear_up()
        running: list[_Assignment] = []
        try:
            while True:
                running = [each for each in running if each.is_alive()]
                if len(running) >= self.slots:
                    time.sleep(0.05)
                elif claim := self._claim():
                    running.append(_Assignment(self, claim))
                    running[-1].start()
        finally:
            for each in running:
                each.stop.set()
            for each in running:
                with contextlib.suppress(KeyboardInterrupt):  # git repeats the terminal's signal
                    each.join()

    def _clear_up(self) -> None:
        """After workers that were killed."""
        for folder in map(Folder, _home().glob(f"{disk.TEMPORARY_PREFIX}*")):
            with contextlib.suppress(Failure, OSError):
                if disk.is_abandoned(folder.path) and not folder.has_runner():
                    if folder.result_seed.exists():
                        self.keep_result(folder, folder.order().id)
                    disk.remove(folder.path)

    def keep_result(self, folder: Folder, job_id: str) -> Path:
        """It did not reach the hub, so this may be the only copy."""
        kept = folder.result_seed.rename(_home() / f"{job_id}.seed")
        self.report(f"Job {job_id} left its result in {kept}")
        return kept

    def _claim(self) -> Claim | None:
        try:
            return self.queue.claim(self.name, self.users, _CLAIM_WAIT)
        except Transient as failure:
            self.report(f"{failure.message}; still trying")
            time.sleep(5)
            return None


class _Assignment(threading.Thread):
    def __init__(self, worker: Worker, claim: Claim) -> None:
        super().__init__()
        self._worker, self._claim, self._id = worker, claim, claim.session.id
        self.stop, self._done = threading.Event(), threading.Event()
        self._patience: float = _OUTAGE_PATIENCE
        self._store = worker.queue.leased_store(claim.lease)
        self._store.hub.policy = claim.store.hub.policy._replace(persists=self._persists)
        # Users share neither history nor build caches.
        owner = hashlib.sha256(f"{claim.store.location}\0{claim.owner}".encode()).hexdigest()[:16]
        self._checkouts = checkouts_home() / f"user-{owner}"

    def run(self) -> None:
        report, store = self._worker.report, self._store
        report(f"Job {self._id} from {self._claim.owner}: {self._claim.session.title}")
        threading.Thread(target=self._keep_lease, daemon=True).start()
        try:
            with disk.scratch_directory(_home()) as path, _cancelled_if_we_die(path):
                try:
                    result = self._carry_out(Folder(path))
                    recording.amend(store, Folder(path), result)
                except (Failure, OSError) as error:
                    failure = Failure.of(error)
                    result = Result.of_failure(failure)
                    if Folder(path).result_seed.exists():
                        kept = self._worker.keep_result(Folder(path), self._id)
                        result = result._replace(notes=(f"its seed is '{kept}' on the worker",))
                    with store.draft(self._id) as draft:
                        draft.amend(status="failed", metadata={"result": result._asdict()})
            report(f"Job {self._id} {result.status}")
        except Failure as failure:
            report(f"Job {self._id} was given up: {failure.message}")
        finally:
            self._done.set()

    def _persists(self, delay: float) -> bool:
        """Nobody is here to try again, so a job outwaits an outage that a command would not."""
        self._patience -= delay
        return self._patience > 0 and not self.stop.is_set()

    def _keep_lease(self) -> None:
        while not self._done.is_set():
            try:
                if self._claim.heartbeat(wait=True):
                    self.stop.set()
                    self._done.wait(self._claim.lease_seconds / 3)
            except LeaseLost:
                self.stop.set()
                return
            except Failure:
                self._done.wait(1)

    def _carry_out(self, folder: Folder) -> Result:
        session = self._claim.session
        order = parse_order(session.metadata.get("job"))._replace(id=self._id)
        folder.prepare(order)
        context, have = session.session_context, Mirror(order.repository, self._checkouts).tips()
        tips = [*session.work.base_tips, *[""] * len(context.base_file_ids)]
        for number, (file_id, tip) in enumerate(zip(context.base_file_ids, tips, strict=False)):
            if tip not in have:
                self._download(file_id, folder.history / f"{number:04}")
        self._download(context.seed_bundle_file_id or "", folder.seed)
        if transcript := session.transcript:
            self._download(transcript.file_id, folder.conversation)
        result = self._start_runner(folder)
        if result.reason == "missing_base" and (whole := self._ask_for_history()):
            self._download(whole, folder.history / "whole")
            (folder.path / "result").unlink()
            result = self._start_runner(folder)
        return result

    def _start_runner(self, folder: Folder) -> Result:
        folder.leave_variables(self._claim.environment_variables)
        command = [sys.executable, "-P", "-m", "git_teleport.runner", str(folder.path)]
        if wrapper := self._worker.wrapper:
            command = ["/bin/sh", "-c", f'{wrapper} "$@"', "wrapper", *command]
        environment = {
            k: v for k, v in unlocated_environment().items() if k not in PRIVATE_VARIABLES
        }
        environment[HOME_VARIABLE] = str(disk.private_directory(self._checkouts))
        environment["GIT_TELEPORT_JOB_DIR"] = str(folder.path)
        with subprocess.Popen(
            command,
            env=environment,
            cwd=folder.path,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        ) as runner:
            try:
                self._relay_output(folder, runner)
            except BaseException:
                folder.cancel()
                raise
        died = f"its runner exited with status {runner.returncode} before the job ended"
        return folder.result() or Result(summary=died, reason=LOST)

    def _relay_output(self, folder: Folder, runner: subprocess.Popen[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        for chunk in folder.tail(lambda: runner.poll() is None):
            if self.stop.is_set():
                folder.cancel()
            self._send(decoder.decode(chunk))
        self._send(decoder.decode(b"", final=True))

    def _send(self, text: str) -> None:
        """A gap in the log, from a long outage or a full quota, is no reason to lose the job."""
        if text:
            with contextlib.suppress(Failure):
                self._store.append_events(self._id, [output_event(text)])

    def _ask_for_history(self) -> str | None:
        store, deadline = self._store, time.monotonic() + _HISTORY_PATIENCE
        store.append_events(self._id, [{"type": "event", "data": {"type": NEEDS_HISTORY}}])
        while time.monotonic() < deadline and not self.stop.wait(0.5):
            if isinstance(section := store.session(self._id).metadata.get(HISTORY), dict):
                return str(section.get("file_id"))
        return None

    def _download(self, file_id: str, path: Path) -> None:
        disk.private_directory(path.parent)
        with disk.replacing(path, durable=False) as file:
            file.writelines(self._store.read_file(file_id))


def _home() -> Path:
    return disk.data_home() / "hosted"


@contextlib.contextmanager
def _cancelled_if_we_die(folder: Path) -> Iterator[None]:
    """The hub fails a job whose worker is lost, so it must not go on unseen, wrapped or not."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", _DEAD_MANS_SWITCH],
        cwd=folder,
        env={"PATH": os.environ.get("PATH", os.defpath)},
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    ) as switch:
        try:
            yield
        finally:
            switch.communicate(b"\n")
