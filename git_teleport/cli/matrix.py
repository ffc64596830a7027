"""Several jobs from one launch: their output side by side, and a table of how they ended."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

import click

from git_teleport.cli import jobs, ui
from git_teleport.jobs import follow as watching
from git_teleport.jobs import matrix
from git_teleport.jobs.state import Job
from git_teleport.text import printable
from git_teleport.units import KIB

_LONGEST_LINE = 64 * KIB


def attend(started: Sequence[Job], extra: dict[str, Any]) -> None:
    """Be the foreground of them all, and exit as the first that failed did."""
    try:
        with jobs.keys(*started):
            jobs.print_output(_interleaved(started), sys.stderr if ui.output.json else sys.stdout)
    except jobs.Detached:
        announce_launch(started, extra)
        return
    ui.emit([report | extra for report in deliver(started)])
    raise click.exceptions.Exit(jobs.exit_status(started))


def announce_launch(started: Sequence[Job], extra: dict[str, Any]) -> None:
    ui.emit([jobs.launch_report(job) | {"matrix": job.order().settings} | extra for job in started])
    for job in started if ui.output.quiet else ():
        ui.say(job.id)
    _table([["JOB", "MATRIX", "STATUS"], *([*_names(job), job.status] for job in started)])
    ui.receipt(f"Wait for them with: git teleport wait {' '.join(job.id for job in started)}")


def deliver(ended: Sequence[Job]) -> list[dict[str, Any]]:
    """Land their results, print the table, and return the same for `--json`."""
    rows, reports = [["JOB", "MATRIX", "STATUS", "EXIT", "BRANCH", "SUMMARY"]], []
    for job in ended:
        report = jobs.deliver(job, tell=lambda *_: None)
        reports.append(report | {"matrix": job.order().settings})
        code = "-" if report["exit_code"] is None else str(report["exit_code"])
        summary = " ".join(report["summary"].split())[:100]
        rows.append(
            [*_names(job), jobs.styled(report["status"]), code, report["branch"] or "-", summary]
        )
    _table(rows)
    for job in ended:
        for line in jobs.remarks(job):
            ui.receipt(f"{job.id}: {line}")
    return reports


def _names(job: Job) -> list[str]:
    return [ui.Styled(job.id, "yellow"), printable(matrix.label(job.order().settings)) or "-"]


def _table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, widths, strict=True)
        parts = [part for cell, width in cells for part in (cell, " " * (width - len(cell) + 2))]
        ui.receipt(*parts[: -1 if row[-1] else -3])


def _interleaved(started: Sequence[Job]) -> Iterator[bytes]:
    sources = [_labelled_lines(job) for job in started]
    while sources:
        is_idle = True
        for source in list(sources):
            if (lines := next(source, None)) is None:
                sources.remove(source)
            elif lines:
                is_idle = False
                yield lines
        if is_idle:
            time.sleep(0.05)


def _labelled_lines(job: Job) -> Iterator[bytes]:
    """Whole lines as they come, and an empty chunk while there are none."""
    label, held = f"[{_names(job)[1]}] ".encode(errors="replace"), b""
    for chunk in job.tail(watching.Vigil(job).goes_on, pauses=False):
        *lines, held = (held + chunk).split(b"\n")
        if len(held) > _LONGEST_LINE:
            lines, held = [*lines, held], b""
        yield b"".join(label + line + b"\n" for line in lines)
    if held:
        yield label + held + b"\n"
