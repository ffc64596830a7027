"""One session, as one visitor may see it. Each part is read when a template asks for it."""

import contextlib
import json
import shlex
import time
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from markupsafe import Markup
from sqlalchemy import Row

from git_teleport.agents.base import Turn
from git_teleport.errors import Failure, NotFound
from git_teleport.hub import catalog, events, files, messages
from git_teleport.hub.accounts import Caller
from git_teleport.hub.pages import views
from git_teleport.hub.pages.session import live_turns, log, previews, turns
from git_teleport.hub.pages.session.changes import ShownChanges, Side
from git_teleport.hub.pages.session.opening import Opening, opening_of
from git_teleport.hub.pages.session.typesetter import Typesetter
from git_teleport.hub.state import Hub
from git_teleport.model.events import Diff, EndOfLog, PreviewOfWork, parse_event
from git_teleport.model.job import JobSpec
from git_teleport.model.preview import Preview
from git_teleport.model.session import SESSION_ID
from git_teleport.model.status import ENDINGS

_LOG_PATIENCE = 60  # seconds for which the rest of an ended job's log is expected


class Lookup(NamedTuple):
    preview: Preview | None = None
    problem: str = ""


class SessionView:
    def __init__(
        self, hub: Hub, caller: Caller, row: Row[Any], store: str, typesetter: Typesetter
    ) -> None:
        self._hub, self._caller, self._store = hub, caller, store
        self.row, self.item, self.typesetter = row, views.summary(row), typesetter
        self.session = self.item.session
        self.is_job, self.has_ended = self.session.kind == "job", row.status in ENDINGS

    def command(self, verb: str, *options: str) -> str:
        return shlex.join(self._words(verb, *options))

    @property
    def job_command(self) -> str:
        return shlex.join(self.session.session_context.command)

    @property
    def branch(self) -> str | None:
        return JobSpec(self.session).branch

    @property
    def marked_summary(self) -> Markup | None:
        """An agent's last words are Markdown."""
        result = self.item.result
        is_said = result and result.agent and not result.reason
        return turns.as_prose([result.summary], self.typesetter)[0] if result and is_said else None

    @property
    def can_see_parent(self) -> bool:
        """It may have been pruned, or be shared with nobody."""
        parent = self.session.parent_id or ""
        with contextlib.suppress(NotFound):
            if SESSION_ID.fullmatch(parent):
                row = catalog.look_up(self._hub, self._caller, parent)
                return bool(row.owner_pk == self.row.owner_pk)
        return False

    @cached_property
    def opening(self) -> Opening:
        return opening_of(self._hub, self.row)

    @property
    def is_from_old_release(self) -> bool:
        return isinstance(self.opening.preview, Diff)

    @cached_property
    def of_work(self) -> Lookup:
        return self._look_up(self.item.work.preview_file_id, self.opening.preview)

    @cached_property
    def of_job(self) -> Lookup:
        return self._look_up(self.item.result.preview_file_id if self.item.result else None)

    def changes(self, side: Side) -> ShownChanges | None:
        if not (preview := (self.of_job if side == "job" else self.of_work).preview):
            return None
        if side == "staged":
            return ShownChanges(side, preview.listing.staged, preview, ("git", "diff", "--cached"))
        if side == "job":
            options = ["--job"]
        else:
            work = self.item.work
            is_bare = work.counts.commits and work.head and preview.listing.since == work.head
            options = ["--uncommitted"] if is_bare else []
        return ShownChanges(side, preview.listing.changes, preview, self._words("diff", *options))

    def stretch(self, floor: int = 0, end: int | None = None) -> log.Stretch:
        """Without an `end`, the tail."""
        floor, last = max(floor, self.opening.log_start), log.place_after(self.row.event_count)
        return log.stretch(self._hub, self.row.pk, floor, min(end or last, last), is_tail=not end)

    def whole_log(self) -> Iterator[bytes]:
        cursor = self.opening.log_start // log.PLACES - 1
        while cursor < self.row.event_count:
            page = events.page(self._hub, self.row.pk, cursor)
            yield b"".join(map(log.text_of, page.bodies))
            cursor = page.cursor

    @cached_property
    def log_state(self) -> str:
        """One of "growing", "whole", "cut", or "elsewhere" if some or all of it has not come."""
        if not self.is_job or self.session.is_for_workers:
            return "whole" if self.has_ended else "growing"
        last = self.row.event_count
        for _, body in events.backward(self._hub, self.row.pk, last, max(1, last - 9)):
            if isinstance(end := parse_event(json.loads(body)), EndOfLog):
                return "cut" if end.is_cut else "whole"
        is_recent = not self.has_ended or time.time() < self.row.changed_at + _LOG_PATIENCE
        with contextlib.suppress(Failure):
            if is_recent and self.session.has_page:
                return "growing"
        return "elsewhere"

    @property
    def has_conversation(self) -> bool:
        return "transcript" in self.session.metadata

    def conversation(self) -> turns.TurnFile:
        if not (transcript := self.session.transcript):
            raise NotFound("the session has no conversation")
        with self._hub.database.reading() as db:
            file = files.find(db, transcript.file_id, files.readable(self._caller))
        return turns.unpacked(file.sha256, files.content(self._hub, file))

    @property
    def has_live_turns(self) -> bool:
        """Its agent's are still only in the log. They stay there if no conversation comes back."""
        result = self.item.result
        has_come = result and result.conversation_id and self.has_conversation
        return self.item.is_for_agent and not has_come

    def live_turns(self) -> turns.ShownTurns:
        first = self.opening.log_start // log.PLACES
        found, is_cut = live_turns.newest(self._hub, self.row.pk, first, self.row.event_count)
        if is_cut:
            found.insert(0, Turn("notice", "Earlier turns are in the log."))
        elif self.opening.prompt:
            found.insert(0, Turn("user", self.opening.prompt))
        return turns.ShownTurns(0, turns.typeset(found, self.typesetter))

    @cached_property
    def unheard(self) -> str:
        return messages.unheard(self._hub, self.row)

    @cached_property
    def successor(self) -> str | None:
        return messages.successor(self._hub, self._caller, self.row) if self.unheard else None

    def _look_up(self, file_id: str | None, event: PreviewOfWork | Diff | None = None) -> Lookup:
        try:
            if file_id:
                return Lookup(previews.from_file(self._hub, self._caller, file_id))
            return Lookup(previews.from_event(event) if event else None)
        except Failure as failure:
            return Lookup(problem=failure.message)

    def _words(self, verb: str, *options: str) -> tuple[str, ...]:
        return ("git", "teleport", verb, *options, "--store", self._store, self.session.id)
