"""A job's log as events of its session. The runner has masked it already."""

import codecs
import fcntl
from collections.abc import Callable, Iterator

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.jobs.state import JobState
from git_teleport.model.events import EndOfLog, Output, bytes_of, dump_event, parse_event
from git_teleport.runner.output import Stderr, on_stream
from git_teleport.stores.base import NO_ROOM, Store
from git_teleport.stores.hub.wire import MAX_EVENTS_AT_ONCE
from git_teleport.units import MIB

LONGEST_LOG = 256 * MIB  # one job's chatter must not use up the quota that `send` needs
_FINAL = ("not_found", "forbidden", *NO_ROOM)
_DONE = "done"


def send_log(
    job: JobState, store: Store, *, wait: bool = False, goes_on: Callable[[], bool] | None = None
) -> None:
    """What the hub lacks: for as long as it `goes_on`, or else to the end of a job that has ended.

    Raises BlockingIOError rather than `wait` for another sender.
    """
    note = job.path / "log-sent"  # how far; empty while it is unknown whether a piece has arrived
    with job.holding("log-sent.lock", fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)):
        if (noted := note.read_text() if note.exists() else "0") == _DONE:
            return
        try:
            sent = int(noted) if noted else size_in_store(store, job.id)
            chunks = job.streams.tail(goes_on or (lambda: False), sent, pauses=False)
            for batch in batches_of(chunks):
                if sent >= LONGEST_LOG:
                    break
                note.write_text("")
                store.append_events(job.id, [dump_event(each) for each in batch])
                sent += sum(len(bytes_of(each.text)) for each in batch)
                disk.write_file(note, b"%d" % sent, durable=False)
            if goes_on:
                return
            store.append_events(job.id, [dump_event(EndOfLog(sent < job.streams.size))])
        except Failure as failure:
            if failure.code not in _FINAL:
                raise
        note.write_text(_DONE)


def take_log(job: JobState, store: Store) -> bool:
    """Whether the hub had all of it."""
    with job.holding("log.lock"):
        known = job.streams.size
        for event in map(parse_event, store.events(job.id)):
            if isinstance(event, Output):
                chunk = bytes_of(event.text)
                job.streams.write(on_stream(chunk[known:], is_stderr=event.is_stderr))
                known = max(0, known - len(chunk))
            elif isinstance(event, EndOfLog) and not event.is_cut:
                job.log_elsewhere.unlink(missing_ok=True)
                return True
    return False


def size_in_store(store: Store, job_id: str) -> int:
    said = map(parse_event, store.events(job_id))
    return sum(len(bytes_of(each.text)) for each in said if type(each) is Output)


def batches_of(chunks: Iterator[bytes]) -> Iterator[list[Output]]:
    batch: list[Output] = []
    size = 0
    for event in _as_events(chunks):
        is_full = not event or size + len(event.text) > disk.CHUNK_SIZE
        if batch and (is_full or len(batch) == MAX_EVENTS_AT_ONCE):
            yield batch
            batch, size = [], 0
        if event and event.text:
            batch.append(event)
            size += len(event.text)


def _as_events(chunks: Iterator[bytes]) -> Iterator[Output | None]:
    """None at each pause. A character is split only where the other stream cuts in."""
    decoder, was_stderr = codecs.getincrementaldecoder("utf-8")("surrogateescape"), False
    for chunk in chunks:
        if chunk and isinstance(chunk, Stderr) != was_stderr:
            yield Output(decoder.decode(b"", final=True), was_stderr)
            was_stderr = not was_stderr
        yield Output(decoder.decode(chunk), was_stderr) if chunk else None
    yield Output(decoder.decode(b"", final=True), was_stderr)
    yield None
