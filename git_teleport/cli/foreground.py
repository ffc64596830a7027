"""Being the terminal of jobs: their output, their input, and the keys that stop them."""

import codecs
import contextlib
import os
import re
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TextIO

import click

from git_teleport.api import Teleport
from git_teleport.cli import console, ui
from git_teleport.cli.render import jobs as render
from git_teleport.jobs.options import RunOptions
from git_teleport.model.status import Status
from git_teleport.runner.output import Stderr, on_stream
from git_teleport.shapes import Json
from git_teleport.text import printable
from git_teleport.units import KIB

if TYPE_CHECKING:
    from git_teleport.jobs.job import Job

_STYLE = re.compile(r"(\x1b\[[0-9;]{0,64}[mK])")
_UNFINISHED_STYLE = re.compile(r"\x1b(\[[0-9;]{0,64})?\Z")
_ONE_KEYPRESS = 0.5  # git passes on a SIGINT that the terminal has already sent us
_LONGEST_LINE = 64 * KIB
_OPEN_FILES = 1024


def launch(
    teleport: Teleport,
    wanted: RunOptions,
    *,
    background: bool,
    after: str | None = None,
    repeat: str | None = None,
) -> None:
    if wanted.matrix or wanted.may_name_job:
        _allow_open_files()
    with contextlib.ExitStack() as watching:
        launched = teleport.launch(
            wanted, after=after, repeat=repeat, watching=None if background else watching
        )
        if wanted.dry_run:
            render.print_rehearsal(launched)
            return
        render.print_start(launched, background=background)
        extra = {"uploaded_bytes": launched.uploaded_bytes, "left_behind": launched.left_behind}
        is_matrix = any(launched.matrix) and after is None and repeat is None
        if background:
            render.print_background(launched.jobs, extra, is_matrix=is_matrix)
        else:
            attend(launched.jobs, extra, is_matrix=is_matrix, is_new=True)


def launch_on_change(teleport: Teleport, wanted: RunOptions) -> None:
    """Until Ctrl-C."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # git repeats it, while the run is cancelled
        raise KeyboardInterrupt

    _allow_open_files()
    signal.signal(signal.SIGINT, interrupt)
    with contextlib.closing(teleport.run_on_change(wanted)) as runs:
        for launched in runs:
            if wanted.dry_run:
                render.print_rehearsal(launched)
                return
            render.print_start(launched, background=False)
            _print_live(launched.jobs, is_matrix=any(launched.matrix))
            _conclude(launched.jobs, {}, is_matrix=any(launched.matrix))
            if not any(job.state.is_cancelled for job in launched.jobs):
                ui.status("Waiting for a change. Ctrl-C stops.")


def attend(
    jobs: Sequence["Job"], extra: Json, *, is_matrix: bool = False, is_new: bool = False
) -> None:
    """Be the foreground of jobs that are watched, and exit as the first that failed did."""
    try:
        _follow(jobs, is_matrix=is_matrix, is_new=is_new)
    except _Detached:
        render.print_background(jobs, extra, is_matrix=is_matrix)
        return
    except BrokenPipeError:  # as after `| head`
        ui.abandon_stdout()
        for job in (job for job in jobs if not job.state.has_ended):
            ui.status(f"Job {job.id} goes on unwatched; 'git teleport cancel {job.id}' stops it")
        raise
    _conclude(jobs, extra, is_matrix=is_matrix)
    exit_as(jobs)


def _conclude(jobs: Sequence["Job"], extra: Json, *, is_matrix: bool) -> None:
    receipts = [job.wait() for job in jobs]
    if is_matrix:
        ui.emit([report | extra for report in render.print_table(jobs, receipts)])
    else:
        render.print_ending(jobs[0], receipts[0], ui.status)
        ui.emit(receipts[0]._asdict() | extra)


def _follow(jobs: Sequence["Job"], *, is_matrix: bool, is_new: bool) -> None:
    first, stream = jobs[0], sys.stderr if ui.output.json else sys.stdout
    context = first.state.spec().context
    if context.terminal and os.isatty(0) and not first.state.has_ended:
        backlog = 0 if is_new else first.output_size()
        with _keys(jobs):  # until it starts, it has no terminal to take them
            for chunk in _telling_of_queue(first):
                if chunk or first.status != Status.QUEUED:
                    break
        if not first.state.is_cancelled:
            ui.status("  Ctrl-] detaches")
            if not console.lend(first, first.stream(may_prompt=False), stream, backlog=backlog):
                raise _Detached
            return
    elif context.takes_input:
        console.pass_on_input(first)
    with _keys(jobs):
        _print_live(jobs, is_matrix=is_matrix)


def _print_live(jobs: Sequence["Job"], *, is_matrix: bool) -> None:
    chunks = _interleaved(jobs) if is_matrix else _telling_of_queue(jobs[0])
    print_output(chunks, sys.stderr if ui.output.json else sys.stdout, sys.stderr)


def exit_as(ended: Iterable["Job"]) -> None:
    statuses = (job.state.ending().exit_status for job in ended)
    raise click.exceptions.Exit(next(filter(None, statuses), 0))


def print_output(chunks: Iterable[bytes], stream: TextIO, errors: TextIO | None = None) -> None:
    """Standard error goes to `errors`, or else along with the rest."""
    printers = {False: _printer(stream), True: _printer(errors or stream)}
    for chunk in filter(None, chunks):
        printers[isinstance(chunk, Stderr)](chunk)


def _printer(stream: TextIO) -> Callable[[bytes], None]:
    """Exact, except that a terminal gets only text and colours."""
    decoder, held = codecs.getincrementaldecoder("utf-8")("replace"), ""

    def write(chunk: bytes) -> None:
        nonlocal held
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

    return write


def _allow_open_files() -> None:
    """Each job of a matrix takes up to six, and macOS allows 256 unless asked."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _telling_of_queue(job: "Job") -> Iterator[bytes]:
    told = ""
    for chunk in job.stream():
        with contextlib.suppress(FileNotFoundError):
            if not (chunk or ui.output.json) and (why := job.state.queued.read_text()) not in (
                "",
                told,
            ):
                ui.status(f"  waiting in the queue: {(told := why)}")
        yield chunk


def _interleaved(jobs: Sequence["Job"]) -> Iterator[bytes]:
    sources = [_labelled_lines(job) for job in jobs]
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


def _labelled_lines(job: "Job") -> Iterator[bytes]:
    """Whole lines as they come, and an empty chunk while there are none."""
    label, held = f"[{render.label_of(job)}] ".encode(errors="replace"), {False: b"", True: b""}
    for chunk in job.stream(pauses=False):
        is_stderr = isinstance(chunk, Stderr)
        *lines, rest = (held[is_stderr] + chunk).split(b"\n")
        if len(rest) > _LONGEST_LINE:
            lines, rest = [*lines, rest], b""
        held[is_stderr] = rest
        yield on_stream(b"".join(label + line + b"\n" for line in lines), is_stderr=is_stderr)
    for is_stderr, rest in held.items():
        if rest:
            yield on_stream(label + rest + b"\n", is_stderr=is_stderr)


class _Detached(Exception):
    pass


@contextlib.contextmanager
def _keys(jobs: Sequence["Job"]) -> Iterator[None]:
    """Ctrl-C cancels, and a second one stops waiting for that. Ctrl-Z only stops watching."""
    interrupted: list[float] = []

    def interrupt(*_: object) -> None:
        interrupted.append(time.monotonic())
        for job in jobs:
            job.state.cancel()
        if interrupted[-1] - interrupted[0] > _ONE_KEYPRESS:
            raise KeyboardInterrupt

    def suspend(*_: object) -> None:
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)
        os.killpg(0, signal.SIGCONT)  # the git that started us has stopped, and must end too
        raise _Detached

    before = signal.signal(signal.SIGINT, interrupt), signal.signal(signal.SIGTSTP, suspend)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before[0])
