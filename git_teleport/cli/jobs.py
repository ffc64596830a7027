"""What the verbs about jobs share: finding one, showing its output, and telling how it ended."""

import codecs
import contextlib
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TextIO

import click

from git_teleport.cli import ui
from git_teleport.errors import Failure
from git_teleport.jobs import follow as watching
from git_teleport.jobs.state import Job, Notification, all_jobs, unread_jobs
from git_teleport.text import printable

if TYPE_CHECKING:
    from git_teleport.repo.checkout import Checkout

_COLORS = {"completed": "green", "cancelled": "yellow"}
_STYLE = re.compile(r"(\x1b\[[0-9;]{0,64}[mK])")
_UNFINISHED_STYLE = re.compile(r"\x1b(\[[0-9;]{0,64})?\Z")
_ONE_KEYPRESS = 0.5  # git passes on a SIGINT that the terminal has already sent us


def find_job(name: str, store_location: str | None) -> Job:
    """One that this machine started, or else one that the store knows."""
    if re.fullmatch(r"[a-z0-9]{8}", name) and (job := Job(name)).exists:
        return job
    if ids := [job.id for job in all_jobs() if name and job.id.startswith(name)]:
        from git_teleport.stores.base import unique_match

        return Job(unique_match(name, ids))
    from git_teleport.jobs.adopt import adopt
    from git_teleport.session.surroundings import surroundings

    checkout, _, store = surroundings(store_location)
    return adopt(store, store.session(name), checkout)


def settle_lost() -> None:
    """Before a listing, so that a job whose runner died in a reboot does not seem to run."""
    watching.catch_up(unread_jobs(), patient=False)


def print_output(chunks: Iterable[bytes], stream: TextIO) -> None:
    """Exactly, except that a terminal gets only text and colours."""
    decoder, held = codecs.getincrementaldecoder("utf-8")("replace"), ""
    for chunk in chunks:
        if stream.isatty():
            text = held + decoder.decode(chunk)
            cut = (
                unfinished.start() if (unfinished := _UNFINISHED_STYLE.search(text)) else len(text)
            )
            parts, held = _STYLE.split(text[:cut]), text[cut:]
            parts[::2] = (printable(part, keep="\n\r\t\b") for part in parts[::2])
            chunk = "".join(parts).encode(stream.encoding, "replace")
        stream.buffer.write(chunk)
        stream.flush()


def attend(job: Job, extra: dict[str, Any] | None = None) -> None:
    """Be the foreground of a watched job, and exit as it does."""
    try:
        with keys(job):
            print_output(_telling_of_queue(job), sys.stderr if ui.output.json else sys.stdout)
    except Detached:
        announce_launch(job, extra)
        return
    ui.emit(deliver(job, tell=ui.status) | (extra or {}))
    raise click.exceptions.Exit(job.ending().exit_status)


def exit_status(ended: Iterable[Job]) -> int:
    """That of the first which failed."""
    return next(filter(None, (job.ending().exit_status for job in ended)), 0)


def _telling_of_queue(job: Job) -> Iterator[bytes]:
    told = ""
    for chunk in watching.output_of(job):
        with contextlib.suppress(FileNotFoundError):
            if not (chunk or ui.output.json) and (why := job.queued.read_text()) not in ("", told):
                ui.status(f"  waiting in the queue: {(told := why)}")
        yield chunk


def launch_report(job: Job) -> dict[str, Any]:
    ticket = job.ticket()
    return {
        "id": job.id,
        "title": job.order().title,
        "environment": ticket.place.name,
        "status": "async_launched" if ticket.place.type == "local" else "remote_launched",
        "output_file": str(job.output),
        "session_url": ticket.session_url,
    }


def announce_launch(job: Job, extra: dict[str, Any] | None = None) -> None:
    ticket = job.ticket()
    ui.emit(launch_report(job) | (extra or {}))
    name = ui.Styled(job.id, "yellow")
    if ui.output.quiet:
        ui.say(job.id)
    ui.receipt("Job ", name, f" {doing(job)} in the background on {ticket.place.name}")
    for line in filter(None, (job.output, ticket.session_url)):
        ui.receipt(f"  {line}")
    ui.receipt(f"Watch it with: git teleport attach {job.id}")


def deliver(
    job: Job, checkout: "Checkout | None" = None, tell: Callable[..., None] = ui.receipt
) -> dict[str, Any]:
    """Land an ended job's result, tell the user, and return the same for `--json`."""
    result, extra = job.ending(), {"pushed": False, "artifacts": list[str]()}
    warnings: list[str] = []
    if result.tip or result.artifacts or result.submodules:
        from git_teleport.jobs.outcome.land import land, origin_of

        is_own = not checkout or str(checkout.top) == job.ticket().checkout
        vouched = is_own and not job.ticket().adopted
        landed = land(job, checkout or origin_of(job), vouched=vouched)
        extra, warnings = {"pushed": landed.pushed, "artifacts": landed.artifacts}, landed.warnings
    notification = job.notification()
    if not ui.output.json:
        tell(*headline(notification))
        if result.reason or result.status == "timed_out":
            tell(f"  {result.summary}")
        for line in remarks(job):
            tell(f"  {line}")
    for warning in warnings:
        ui.warn(warning)
    job.mark_read()
    return notification._asdict() | extra | {"warnings": warnings}


def remarks(job: Job) -> Iterator[str]:
    """About a result that has been landed."""
    result = job.ending()
    yield from result.notes
    if result.artifacts:
        yield f"artifacts are in {job.path / 'artifacts'}"
    if job.taken().pushed:
        yield f"pushed to {job.ticket().push_to} as {job.order().branch}"


def doing(job: Job) -> str:
    return "is queued" if job.status == "queued" else "runs"


def styled(status: str) -> str:
    return ui.Styled(status.replace("_", " "), _COLORS.get(status, "red"))


def headline(notification: Notification) -> list[str]:
    status, code = notification.status, notification.exit_code
    return [
        "Job ",
        ui.Styled(notification.id, "yellow"),
        " ",
        styled(status),
        f" with exit code {code}" if status == "failed" and code else "",
        f" on {notification.environment}",
        f": its changes are on {notification.branch}" if notification.branch else "",
        # With no exit code, it may have changed things that never came back.
        ": no changes" if code is not None and not notification.branch else "",
    ]


def require_ended(job: Job) -> None:
    if not job.has_ended:
        for _, failure in watching.catch_up([job]):
            raise failure
    if not job.has_ended:
        raise Failure(
            "job_running",
            f"job {job.id} is still {job.status}",
            hint=f"wait for it with 'git teleport wait {job.id}'",
        )


class Detached(Exception):
    pass


@contextlib.contextmanager
def keys(*jobs: Job) -> Iterator[None]:
    """Ctrl-C cancels, and a second one stops waiting for that. Ctrl-Z only stops watching."""
    interrupted: list[float] = []

    def interrupt(*_: object) -> None:
        interrupted.append(time.monotonic())
        for job in jobs:
            job.cancel()
        if interrupted[-1] - interrupted[0] > _ONE_KEYPRESS:
            raise KeyboardInterrupt

    def suspend(*_: object) -> None:
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)
        os.killpg(0, signal.SIGCONT)  # the git that started us has stopped, and must end too
        raise Detached

    before = signal.signal(signal.SIGINT, interrupt), signal.signal(signal.SIGTSTP, suspend)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before[0])
