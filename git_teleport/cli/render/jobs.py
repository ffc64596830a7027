"""Putting jobs into words: their launch, and how they ended."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from git_teleport.cli import ui
from git_teleport.cli.render.receipts import left_behind_lines
from git_teleport.jobs import matrix
from git_teleport.jobs.state import Notification, ScheduleNotice
from git_teleport.model.status import Status
from git_teleport.shapes import Json
from git_teleport.text import printable
from git_teleport.units import format_size

if TYPE_CHECKING:
    from git_teleport.jobs.job import Job, LaunchReceipt
    from git_teleport.jobs.receipts import JobReceipt

_COLORS: dict[str, str] = {Status.COMPLETED: "green", Status.CANCELLED: "yellow"}


def print_rehearsal(planned: "LaunchReceipt") -> None:
    environment, counts, left = planned.environment, planned.counts, planned.left_behind
    report = {"id": None, "environment": environment, "counts": counts, "left_behind": left}
    variants = list(filter(None, planned.matrix))
    ui.emit([report | {"matrix": variant} for variant in variants] or report)
    ui.receipt(f"Would run on {environment} with {counts}")
    for line in (*map(matrix.label, variants), *left_behind_lines(planned.directory, left)):
        ui.receipt(f"  {line}")


def print_start(launched: "LaunchReceipt", *, background: bool) -> None:
    if ui.output.json:
        return
    for job in [] if background else launched.jobs:
        ui.status("Job ", _id_of(job), f" {_doing(job)} on {launched.environment}")
    with contextlib.suppress(FileNotFoundError):
        size = format_size(launched.jobs[0].state.late_history.stat().st_size)
        ui.status(f"  history ({size}) follows from this machine; git in the job waits for it")
    for line in left_behind_lines(launched.directory, launched.left_behind):
        ui.status(f"  {line}")


def print_background(jobs: Sequence["Job"], extra: Json, *, is_matrix: bool) -> None:
    for job in jobs if ui.output.quiet else ():
        ui.say(job.id)
    if is_matrix:
        ui.emit([_launch_report(job) | {"matrix": job.matrix} | extra for job in jobs])
        rows = ([_id_of(job), label_of(job), job.status] for job in jobs)
        _table([["JOB", "MATRIX", "STATUS"], *rows])
        ui.receipt(f"Wait for them with: git teleport wait {' '.join(job.id for job in jobs)}")
        return
    [job] = jobs
    ui.emit(_launch_report(job) | extra)
    ui.receipt("Job ", _id_of(job), f" {_doing(job)} in the background on {job.environment}")
    for line in filter(None, (job.output_file, job.session_url)):
        ui.receipt(f"  {line}")
    ui.receipt(f"Watch it with: git teleport attach {job.id}")


def print_ending(job: "Job", receipt: "JobReceipt", tell: Callable[..., None] = ui.receipt) -> None:
    if not ui.output.json:
        tell(*headline(receipt))
        if receipt.reason or receipt.status == Status.TIMED_OUT:
            tell(f"  {receipt.summary}")
        for line in _remarks(job, receipt):
            tell(f"  {line}")
    for warning in receipt.warnings:
        ui.warn(warning)


def print_table(jobs: Sequence["Job"], receipts: Sequence["JobReceipt"]) -> list[Json]:
    """Of a matrix that has ended. Returns the same for `--json`."""
    rows, pairs = [], list(zip(jobs, receipts, strict=True))
    for job, each in pairs:
        code = "-" if each.exit_code is None else str(each.exit_code)
        summary = " ".join(each.summary.split())[:100]
        rows.append(
            [_id_of(job), label_of(job), _styled(each.status), code, each.branch or "-", summary]
        )
    _table([["JOB", "MATRIX", "STATUS", "EXIT", "BRANCH", "SUMMARY"], *rows])
    for job, each in pairs:
        for line in _remarks(job, each):
            ui.receipt(f"{job.id}: {line}")
        for warning in each.warnings:
            ui.warn(f"{job.id}: {warning}")
    return [each._asdict() | {"matrix": job.matrix} for job, each in pairs]


def headline(ending: Notification) -> list[str]:
    if isinstance(ending, ScheduleNotice):
        return [ending.title, " (", ui.Styled(ending.id, "yellow"), ")"]
    status, code = ending.status, ending.exit_code
    return [
        "Job ",
        ui.Styled(ending.id, "yellow"),
        " ",
        _styled(status),
        f" with exit code {code}" if status == Status.FAILED and code else "",
        f" on {ending.environment}",
        f": its changes are on {ending.branch}" if ending.branch else "",
        # With no exit code, it may have changed things that never came back.
        "" if code is None or ending.notes or way_to_take(ending) else ": no changes",
    ]


def way_to_take(ending: Notification) -> str | None:
    if ending.branch:
        return f"Take them with: git teleport pull {ending.id}"
    if ending.has_changes:
        return f"Take its changes with: git teleport pull --apply {ending.id}"
    return None


def label_of(job: "Job") -> str:
    return printable(matrix.label(job.matrix)) or "-"


def _launch_report(job: "Job") -> Json:
    from git_teleport.environments.kinds import kind_named

    is_remote = kind_named(job.state.launch().environment.kind).abilities.is_remote
    return {
        "id": job.id,
        "title": job.title,
        "environment": job.environment,
        "status": "remote_launched" if is_remote else "async_launched",
        "output_file": job.output_file,
        "session_url": job.session_url,
    }


def _remarks(job: "Job", receipt: "JobReceipt") -> Iterator[str]:
    yield from receipt.notes
    if job.state.ending().tip and not receipt.branch:
        yield f"its changes are on no branch; 'git teleport pull --apply {job.id}' merges them"
    if receipt.artifacts:
        yield f"artifacts are in {job.state.path / 'artifacts'}"
    if branch := job.state.taken().pushed_as:
        yield f"pushed to {job.state.launch().push_to} as {branch}"


def _id_of(job: "Job") -> str:
    return ui.Styled(job.id, "yellow")


def _doing(job: "Job") -> str:
    return "is queued" if job.status == Status.QUEUED else "runs"


def _styled(status: str) -> str:
    return ui.Styled(status.replace("_", " "), _COLORS.get(status, "red"))


def _table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, widths, strict=True)
        parts = [part for cell, width in cells for part in (cell, " " * (width - len(cell) + 2))]
        ui.receipt(*parts[: -1 if row[-1] else -3])
