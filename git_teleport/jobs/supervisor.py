"""The process that sees jobs to their ends: it follows them, settles them and announces them.

It is a new program, not a fork: on macOS a fork dies in the Keychain, and a caller of the API may
have threads. One can be lost to a reboot, and the next verb then starts another.
"""

import contextlib
import contextvars
import fcntl
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

from git_teleport import disk
from git_teleport.environments.channel import Attachment, Channel, Waiting
from git_teleport.environments.kinds import open_environment
from git_teleport.environments.link import reap
from git_teleport.errors import Failure, NotFound
from git_teleport.jobs import reconcile
from git_teleport.jobs.outcome import reservation
from git_teleport.jobs.state import JobState
from git_teleport.model.events import NeedsHistory, Say
from git_teleport.model.result import Result
from git_teleport.notification import notify
from git_teleport.repo import shared_ssh
from git_teleport.repo.git import unlocated_environment
from git_teleport.runner import interpreter
from git_teleport.stores.choose import preload

_RETRY_DELAYS = (1, 2, 5, 15, 30, *[60] * 30)
_LOG_INTERVAL = 0.4


class Charge(NamedTuple):
    """A job for a new supervisor, and what that inherits with it."""

    job: JobState
    lock: IO[bytes]  # its `supervisor_lock`
    descriptors: tuple[int, ...] = ()  # of its channel


def start(charges: Sequence[Charge]) -> None:
    inherited = {job.id: [lock.fileno(), *rest] for job, lock, rest in charges}
    with open(charges[0].job.log, "ab") as log:
        process = subprocess.Popen(
            [*interpreter.command("jobs.supervisor"), json.dumps(inherited)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            cwd="/",
            env=unlocated_environment(),
            pass_fds=[number for numbers in inherited.values() for number in numbers],
            start_new_session=True,
        )
    reap(process)
    for charge in charges:
        charge.lock.close()


def revive(job: JobState, *, connect: bool, interactive: bool = False) -> None:
    """Give it a supervisor if it has none. With `connect`, raises Failure if it is out of reach."""
    with contextlib.ExitStack() as stack, contextlib.suppress(BlockingIOError):
        lock = stack.enter_context(disk.locked(job.supervisor_lock, wait=False))
        for stale in (job.caught_up, job.trouble):
            stale.unlink(missing_ok=True)
        descriptors: tuple[int, ...] = ()
        if connect and not job.result():
            with job.launch().acting(), contextlib.suppress(NotFound):  # the store may know
                channel = channel_to(job, interactive=interactive)
                descriptors = stack.enter_context(contextlib.closing(channel)).descriptors
        start([Charge(job, lock, descriptors)])


def channel_to(job: JobState, *, interactive: bool, inherited: Sequence[int] = ()) -> Channel:
    environment = open_environment(job.launch().environment)
    return environment.connect(job.id, interactive=interactive, inherited=inherited)


def main() -> None:
    for job_id, inherited in json.loads(sys.argv[1]).items():
        for number in inherited:
            os.set_inheritable(number, False)
        threading.Thread(target=_supervise, args=(JobState(job_id), inherited)).start()


def _supervise(job: JobState, inherited: Sequence[int]) -> None:
    with (
        contextlib.suppress(FileNotFoundError, BlockingIOError),  # deleted, or seen to by another
        shared_ssh.one_command(),
    ):
        with open(inherited[0], "rb"):
            has_news = _attempt(job, inherited[1:])
        if has_news:
            _announce(job)
        with job.holding("retry.lock", fcntl.LOCK_EX | fcntl.LOCK_NB):
            _keep_trying(job)


def _keep_trying(job: JobState) -> None:
    """Its lock is free between attempts, so that a verb can try, and say what is wrong."""
    failures = 0
    while failures < len(_RETRY_DELAYS) and not job.is_settled:
        time.sleep(_RETRY_DELAYS[failures])
        failures += 1
        with contextlib.suppress(BlockingIOError):
            with job.holding(job.supervisor_lock.name, fcntl.LOCK_EX | fcntl.LOCK_NB):
                job.caught_up.unlink(missing_ok=True)
                has_news = _attempt(job, ())
            if has_news:
                _announce(job)
            elif job.caught_up.exists():  # a long job may lose any number of connections
                failures = 0


def _attempt(job: JobState, descriptors: Sequence[int]) -> bool:
    """Whether it was this that saw the job end."""
    try:
        with job.launch().acting(), contextlib.ExitStack() as stack:
            if job.has_ended:
                reconcile.reconcile(job)
            if job.has_ended:
                return False
            channel = None if job.result() else _follow(job, descriptors, stack)
            _conclude(job, channel)
            return True
    except (Failure, OSError) as error:
        if job.path.exists():
            disk.write_file(job.trouble, os.fsencode(Failure.of(error).message), durable=False)
        return False


def _follow(
    job: JobState, descriptors: Sequence[int], stack: contextlib.ExitStack
) -> Channel | None:
    """Until its result is here."""
    try:
        channel = channel_to(job, interactive=False, inherited=descriptors)
        stack.enter_context(contextlib.closing(channel))
        with _attending_to(job, channel):
            result = _receive(job, channel)
    except NotFound as failure:
        reconcile.take_stored_result(job, otherwise=failure)
        return None
    reconcile.take_result(job, result)
    return channel


def _receive(job: JobState, channel: Channel) -> Result:
    for report in channel.receive(job.streams.size):
        match report:
            case bytes():
                job.streams.write(report)
            case Waiting(reason, course):
                if course:
                    job.note_course(course)
                _note_waiting(job, reason)
            case NeedsHistory():
                reconcile.send_history(job)
            case Attachment(name, chunks):
                with disk.replacing(job.path / name) as file:
                    file.writelines(chunks)
            case Result():
                return report
    raise Failure("unreachable", f"job {job.id} was cut off before its result")


def _note_waiting(job: JobState, reason: str | None) -> None:
    if reason is not None:
        disk.write_file(job.queued, os.fsencode(reason), durable=False)
    else:
        job.queued.unlink(missing_ok=True)
    job.caught_up.touch()


@contextlib.contextmanager
def _attending_to(job: JobState, channel: Channel) -> Iterator[None]:
    """In threads: neither unread input nor a store that is away may hold up the rest."""
    done, store_location = threading.Event(), job.launch().store

    def pass_on_cancel() -> None:
        while not done.wait(0.05):
            with contextlib.suppress(Failure):
                if job.is_cancelled:
                    channel.cancel()
                    return

    def empty_outbox() -> None:
        """Each stays until it is delivered, so a connection that is lost loses none."""
        outbox, sent = job.outbox, set[str]()
        with outbox.bell.listening() as sleep:
            while not done.is_set():
                with contextlib.suppress(Failure, OSError):
                    sent.intersection_update(names := outbox.names())
                    for name in names:
                        if name not in sent and (control := outbox.read(name)):
                            channel.send(control, name, outbox.discard)
                            sent.add(name)
                sleep(0.25)

    def keep_store_current() -> None:
        preload(store_location)  # the user's command will wait for the ending to be stored
        pause = 0.1
        while not done.wait(pause):
            try:
                if job.told() != job.status:
                    reconcile.reconcile(job)
                pause = 0.1
            except (Failure, OSError):
                pause = min(2 * pause + 1, _RETRY_DELAYS[-1])

    def keep_page_current() -> None:
        pause = _LOG_INTERVAL
        while not done.wait(pause):
            try:
                if not job.owes_log:
                    return
                if job.told():
                    from git_teleport.jobs.stored_log import send_log

                    store = reconcile.store_of(job, patient=False)
                    send_log(job, store, goes_on=lambda: not done.wait(_LOG_INTERVAL))
                    return
            except (Failure, OSError):
                pause = min(2 * pause + 1, _RETRY_DELAYS[-1])

    for task in (pass_on_cancel, empty_outbox, keep_store_current, keep_page_current):
        threading.Thread(target=contextvars.copy_context().run, args=(task,), daemon=True).start()
    try:
        yield
    finally:
        done.set()
        job.outbox.bell.ring()


def _conclude(job: JobState, channel: Channel | None) -> None:
    result, is_stored = job.ending(), False
    for spent in (job.queued, job.outbox.path):
        disk.remove(spent)
    for name in job.promised.names():
        from git_teleport.runner.steering import is_acknowledged

        said = job.promised.read(name)
        if isinstance(said, Say) and is_acknowledged(said, job.streams.tail(lambda: False)):
            job.promised.discard(name)
    if not result.tip:
        reservation.release(job)
    with contextlib.suppress(Failure, OSError):  # it stays unsettled, and is tried again
        is_stored = reconcile.reconcile(job)
    with contextlib.suppress(Failure):
        if channel:
            channel.acknowledge(is_stored=is_stored)
        else:
            open_environment(job.launch().environment).dismiss(job.id)
    if result.tip and job.launch().push_to:
        from git_teleport.jobs.outcome.land import push_unattended

        push_unattended(job)
    job.end()
    if job.told() == result.status and not result.may_be_completed:
        with contextlib.suppress(Failure, OSError):  # last, so that nobody waits for a long log
            reconcile.settle_with_log(job, wait=True)


def _announce(job: JobState) -> None:
    if not (command := (launch := job.launch()).notify_command):
        return
    with job.unwatched(wait=True):
        if not job.is_unread:
            return
    notify(command, job.notification()._asdict(), launch.checkout)
