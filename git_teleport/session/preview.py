"""Giving a hub the preview of a session's work."""

import base64
import contextlib
import contextvars
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.events import PreviewOfWork, dump_event
from git_teleport.model.job import JobSpec
from git_teleport.model.session import Session
from git_teleport.model.work import Work
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.preview import preview_of_work
from git_teleport.stores.base import Draft
from git_teleport.units import KIB

# One this small costs no round trip, and those of a whole matrix still fit in one request.
_LARGEST_ENCLOSED = 32 * KIB


def write_preview(captured: Capture, work: Work, since: str | None, path: Path) -> None:
    """The work goes without it, if need be."""
    with contextlib.suppress(Failure, OSError):
        disk.write_file(path, preview_of_work(captured, work, since).packed(), durable=False)


@contextlib.contextmanager
def previewing(captured: Capture, work: Work, path: Path) -> Iterator[None]:
    """Write it beside the block, which is meant for an upload."""
    task = (write_preview, captured, work, work.fork_point, path)
    thread = threading.Thread(target=contextvars.copy_context().run, args=task, daemon=True)
    thread.start()
    yield
    thread.join()


def with_preview(specs: Sequence[JobSpec], path: Path, draft: Draft) -> list[JobSpec]:
    """They are of the same work, whose preview is at `path` if there is one."""
    if not path.exists():
        return [*specs]
    if path.stat().st_size <= _LARGEST_ENCLOSED:
        event = dump_event(PreviewOfWork(base64.b64encode(path.read_bytes()).decode()))
        return [JobSpec(session, (*events, event)) for session, events in specs]
    if not (file_id := draft.put_if_room(path)):
        return [*specs]

    def naming(session: Session) -> Session:
        session = session.with_sections(session.work._replace(preview_file_id=file_id))
        return session._replace(file_ids=(*session.file_ids, file_id))

    return [JobSpec(naming(session), events) for session, events in specs]
