"""A hub's workers. The job is a queued session, and its channel is that session's events."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from git_teleport.environments.base import Abilities, Environment, Unconfirmed
from git_teleport.environments.channel import Channel, Report, Waiting
from git_teleport.environments.definition import Assignment, Definition
from git_teleport.errors import Failure
from git_teleport.model.events import (
    Control,
    NeedsHistory,
    Output,
    bytes_of,
    dump_event,
    parse_event,
)
from git_teleport.model.result import Result
from git_teleport.model.sections import FileRequest
from git_teleport.model.status import Status
from git_teleport.progress import Warn
from git_teleport.repo.config import Config
from git_teleport.runner.output import on_stream
from git_teleport.stores.choose import is_encrypted

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Cargo
    from git_teleport.environments.view_files import ViewFiles
    from git_teleport.model.job import JobSpec
    from git_teleport.runner.job_files import Piece
    from git_teleport.stores.base import Draft
    from git_teleport.stores.hub.queue import JobQueue


def on_hub(name: str, url: str) -> Definition:
    return Definition(name, "hub", (Assignment("url", url),))


def queue_at(url: str) -> "JobQueue":
    from git_teleport.stores.hub.queue import JobQueue
    from git_teleport.stores.hub.store import open_hub_store

    return JobQueue(open_hub_store(url, Config.read()))


class HubEnvironment(Environment):
    abilities = Abilities(is_configured=False, has_queue=True, queues_in_store=True)

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self._opened: JobQueue | None = None
        self._open_draft = contextlib.ExitStack()
        self._draft: Draft | None = None
        self._view: ViewFiles | None = None
        self._held: tuple[list[JobSpec], Mapping[str, str]] = [], {}

    def check(self) -> list[Failure]:
        problems, name = [], self.name
        if is_encrypted(self.definition.get("url") or "", Config.read()):
            hint = "run it with 'git -c teleport.encrypt=false', or on an ssh host"
            problems.append(Failure("encrypted", "workers cannot read encrypted jobs", hint=hint))
        try:
            known = self._queue.environments()
        except Failure as failure:
            return [*problems, failure]
        hint = f"start one with 'git teleport worker --env {name}'"
        if not (found := next((each for each in known if each.id == name), None)):
            problems.append(Failure("unknown_environment", f"no worker serves '{name}'", hint=hint))
        elif not found.online:
            problems.append(Failure("offline", f"no worker of '{name}' is online", hint=hint))
        return problems

    def accept(self, batch: "Batch", warn: Warn) -> None:
        if after := batch.specs[0].context.after:
            raise Failure(
                "bad_after",
                f"a hub's workers cannot promise a job the files of {after}",
                hint="put both commands in one job, or use an ssh host or Slurm",
            )

    def pack(self, batch: "Batch") -> "Cargo":
        from git_teleport.environments.batch import Cargo
        from git_teleport.environments.view_files import ViewFiles
        from git_teleport.session import record
        from git_teleport.session.shipment import prepare_shipment

        self._draft = self._open_draft.enter_context(batch.store.draft(batch.specs[0].id))
        place = f"{self.definition.get('url')} {self.name}"
        self._view = ViewFiles(batch, place, self._draft.reuse_file)
        shipment = prepare_shipment(
            batch.captured.without_tags(but=self._view.tags),
            batch.ladder,
            batch.scratch,
            self_contained=not batch.from_source,
            earlier=lambda: batch.store.sessions(record.keys_of(batch.captured)),
            reuse=self._draft.reuse_file,
            progress=batch.progress,
        )
        return Cargo(shipment)

    def submit(self, batch: "Batch", cargo: "Cargo") -> int:
        from git_teleport.session.preview import previewing, with_preview
        from git_teleport.session.shipment import upload_shipment

        assert self._draft and self._view, "`pack` has made them"
        draft, stored = self._draft, []

        def put(path: Path) -> str:
            stored.append(draft.put_file(path, batch.progress))
            return stored[-1].id

        batch = batch._replace(specs=self._view.send(batch.specs, put))
        specs, page = batch.described(cargo.work), batch.scratch / "preview"
        with previewing(batch.captured, specs[0].session.work, page):
            seed, bases, uploaded = upload_shipment(cargo.work, self._draft, batch.progress)
        talk = self._draft.put_file(batch.conversation).id if batch.conversation else None
        specs = with_preview([spec.with_files(seed, bases, talk) for spec in specs], page, draft)
        self._held = specs, batch.secrets
        return uploaded + sum(each.uploaded_bytes for each in stored)

    def release(self) -> None:
        from git_teleport.stores.hub.retry import Transient

        try:
            self._queue.submit(*self._held)
        except Transient as failure:
            raise Unconfirmed(failure.code, failure.message) from None

    def connect(self, job_id: str, *, interactive: bool, inherited: Sequence[int] = ()) -> Channel:
        if interactive and not self._held[0]:  # so that someone sees why it fails
            self._queue.store.session(job_id)
        return _EventChannel(self._queue, job_id)

    def files(self, job_id: str, path: bytes, *, earlier: bool) -> Iterator["Piece"]:
        from git_teleport.environments.hub_files import requested

        return requested(self._queue, FileRequest(job_id, path, earlier))

    def close(self) -> None:
        self._open_draft.close()

    @property
    def _queue(self) -> "JobQueue":
        self._opened = self._opened or queue_at(self.definition.get("url") or "")
        return self._opened


class _EventChannel(Channel):
    def __init__(self, queue: "JobQueue", job_id: str) -> None:
        self._queue, self._id = queue, job_id

    def receive(self, offset: int) -> Iterator[Report]:
        for page in self._queue.follow_pages(self._id):
            for event in map(parse_event, page.data):
                if isinstance(event, Output):
                    chunk = bytes_of(event.text)
                    yield on_stream(chunk[offset:], is_stderr=event.is_stderr)
                    offset = max(0, offset - len(chunk))
                elif isinstance(event, NeedsHistory) and page.status == Status.RUNNING:
                    yield event
            if page.status in (Status.QUEUED, Status.RUNNING) and not page.has_more:
                yield Waiting("" if page.status == Status.QUEUED else None)
        session = self._queue.store.session(self._id)
        yield session.result or Result(summary=f"it was marked '{session.status}' on the hub")

    def send(self, control: Control, name: str, delivered: Callable[[str], None]) -> None:
        self._queue.store.append_events(self._id, [dump_event(control)])
        delivered(name)

    def cancel(self) -> None:
        self._queue.cancel(self._id)
