"""Creating, amending and deleting sessions."""

import json
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, delete, insert, select

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.hub import accounts, catalog, events, garbage, lines, news, queue, replays
from git_teleport.hub import files as stored
from git_teleport.hub.accounts import Caller
from git_teleport.hub.rejections import bad_request
from git_teleport.hub.state import Hub
from git_teleport.hub.storage.schema import files, session_files, sessions
from git_teleport.model.job import JobSpec
from git_teleport.model.session import (
    FILE_ID,
    MAX_RECORD_SIZE,
    SESSION_ID,
    Session,
    amended,
    new_session_id,
    parse_session,
    timestamp,
)
from git_teleport.model.status import ENDINGS, UNFINISHED, Status
from git_teleport.shapes import Json
from git_teleport.stores import base
from git_teleport.stores.hub import wire
from git_teleport.stores.hub.draft import creation
from git_teleport.units import KIB

_LARGEST_RECORD = MAX_RECORD_SIZE - 4 * KIB  # leaves the hub room to say how a job ended
MAX_FILES = 5000


class Variables(NamedTuple):
    environment_variables: dict[str, str] | None = None


class Enclosures(NamedTuple):
    """What comes with a new session, but is no part of its record."""

    events: tuple[Json, ...] = ()
    session_context: Variables = Variables()
    draft_id: str | None = None


def create(hub: Hub, caller: Caller, bodies: Sequence[Json], request: str | None) -> list[Row[Any]]:
    """All of them or none. One that exists is not changed, and is given as it is now."""
    if not 0 < len(bodies) <= wire.MAX_SESSIONS_AT_ONCE:
        raise bad_request(f"it must have 1 to {wire.MAX_SESSIONS_AT_ONCE} sessions")
    parsed = [_parse(body) for body in bodies]
    with hub.database.writing(caller.user_pk) as db:
        earlier = (replays.recall(db, caller.user_pk, request) or "").split()
        for number, session_id in enumerate(earlier[: len(parsed)]):
            parsed[number] = parsed[number][0]._replace(id=session_id), parsed[number][1]
        rows = [
            _create(hub, db, caller, session, enclosed, body.get("created_at"))
            for body, (session, enclosed) in zip(bodies, parsed, strict=True)
        ]
        if not earlier and not all(body.get("id") for body in bodies):
            replays.remember(db, caller.user_pk, request, " ".join(row.id for row in rows))
        for draft_id in {enclosed.draft_id for _, enclosed in parsed}:
            if draft_id:
                stored.release(db, caller, _draft_id(draft_id))
    hub.bell.ring(news.topic(caller.user_pk))
    for joined in {queue.queue_for(caller, session) for session, _ in parsed}:
        if joined:
            hub.bell.ring(joined)
    return rows


def create_like(
    hub: Hub,
    caller: Caller,
    session: Session,
    first: Sequence[Json],
    variables: Mapping[str, str],
    request: str | None,
    new_id: str | None = None,
) -> Row[Any]:
    """As if the caller had posted it, without its own id and time."""
    body = json.loads(shapes.dumps(creation(session, first, variables)))
    return create(hub, caller, [body | {"id": new_id, "created_at": None}], request)[0]


def _create(
    hub: Hub,
    db: Connection,
    caller: Caller,
    session: Session,
    enclosed: Enclosures,
    created_at: object,
) -> Row[Any]:
    document, batch = _document(session), events.encoded(enclosed.events)
    same_id = (sessions.c.owner_pk == caller.user_pk) & (sessions.c.id == session.id)
    if existing := db.execute(select(sessions).where(same_id)).first():
        if created_at not in (None, catalog.record_of(existing).created_at):
            message = f"another session has the id '{session.id}'"
            raise Failure("id_taken", message, hint="send it again, under a new id")
        return catalog.by_pk(db, existing.pk)
    pk = _insert(hub, db, caller, session, document)
    events.add(hub, db, catalog.by_pk(db, pk), batch)
    spec = JobSpec.of(parse_session(document.encode()), enclosed.events)
    queue.enqueue(db, caller, pk, spec, enclosed.session_context.environment_variables or {})
    return catalog.by_pk(db, pk)


def check_new(spec: JobSpec) -> None:
    """Raise now what `add` would for its own sake."""
    _check(spec.session)
    _check_sections(spec.session)
    _document(spec.session)
    events.encoded(spec.events)


def add(hub: Hub, db: Connection, caller: Caller, spec: JobSpec) -> int:
    """A job of the hub's own making, in its owner's transaction. Returns its `pk`."""
    _check(spec.session)
    created_at = spec.session.created_at
    return int(_create(hub, db, caller, spec.session, Enclosures(spec.events), created_at).pk)


def amend(hub: Hub, caller: Caller, prefix: str, change: wire.Amendment) -> Row[Any]:
    with hub.database.writing(caller.user_pk) as db:
        row = catalog.find_own(db, caller, prefix)
        before = catalog.record_of(row)
        after = amended(before, change.status, change.metadata, list(change.file_ids))
        _check(after)
        _check_sections(after._replace(metadata=change.metadata))  # so that any job can be ended
        document = _document(after)
        # However full the quota, a job can say how it ended.
        is_ending = row.status in UNFINISHED and after.status in ENDINGS
        if (growth := len(document) - row.record_size) > (64 * KIB if is_ending else 0):
            accounts.require_room(hub, db, caller.user_pk, growth)
        _link_files(db, caller, row.pk, change.file_ids)
        erased = queue.save(db, row, after)
        if change.draft_id:
            stored.release(db, caller, _draft_id(change.draft_id))
        catalog.revise(db, row := catalog.by_pk(db, row.pk))
    queue.announce(hub, row.pk, erased)
    return row


def remove(hub: Hub, caller: Caller, session_id: str, request: str | None) -> None:
    """Delete a session of one's own, or decline one that was shared. A job's lease goes too."""
    if not SESSION_ID.fullmatch(session_id):
        raise base.no_such_session(session_id[:40])
    with hub.database.writing(caller.user_pk) as db:
        if replays.is_repeat(db, caller.user_pk, request):
            return
        row = catalog.find(db, caller, session_id)
        if row.owner_pk != caller.user_pk:
            catalog.unshare(db, row, caller.user_pk)
            return
        drop(db, row)
    queue.announce(hub, row.pk, erased_secrets=row.status in UNFINISHED)
    hub.bell.ring(news.topic(caller.user_pk))
    garbage.delete_blobs(hub)


def drop(db: Connection, row: Row[Any]) -> None:
    links = delete(session_files).where(session_files.c.session_pk == row.pk)
    file_pks = db.scalars(links.returning(session_files.c.file_pk)).all()
    lines.leave(db, row.pk)
    db.execute(delete(sessions).where(sessions.c.pk == row.pk))
    accounts.count_usage(db, row.owner_pk, -row.record_size - row.event_bytes)
    garbage.drop_unneeded(db, row.owner_pk, file_pks)


def _parse(body: Json) -> tuple[Session, Enclosures]:
    given = {key: value for key, value in body.items() if value is not None}
    kind = given.get("kind", "job" if given.get("environment_id") else "send")
    usual = {
        "id": new_session_id(),
        "title": "",
        "created_at": timestamp(),
        "kind": kind,
        "status": str(Status.QUEUED if kind == "job" else Status.SENT),
    }
    try:
        session = shapes.from_json(Session, usual | given)
        enclosed = shapes.from_json(Enclosures, given)
    except ValueError as error:
        raise bad_request(error) from None
    if names := enclosed.session_context.environment_variables:  # for `rerun` to ask for
        context = session.session_context._replace(write_only_names=tuple(sorted(names)))
        session = session._replace(session_context=context)
    if session.session_context.image and "image" not in session.requires:
        session = session._replace(requires=(*session.requires, "image"))  # never to run bare
    _check(session)
    _check_sections(session)
    return session, enclosed


def _check(session: Session) -> None:
    session.check_supported()  # or the fields that we do not know would be dropped
    if not re.fullmatch(r"[a-z_]{1,32}", session.status):
        raise bad_request("'status' is not a word in lower case")
    if len(_needed_files(session)) > MAX_FILES:
        raise bad_request(f"it names more than {MAX_FILES} files")


def _check_sections(session: Session) -> None:
    try:
        session.check_readable()
    except Failure as failure:
        hint = "git-teleport reads that section of 'metadata'; give your own another name"
        raise Failure("bad_request", failure.message, hint=hint) from None


def _document(session: Session) -> str:
    """Never store what could not be read back, even from the reply that nests it deepest."""
    document = shapes.dumps(session)
    if len(document) > _LARGEST_RECORD:
        hint = "put large content in a file or in events"
        raise Failure("too_large", "a session's record must be smaller than 1 MiB", hint=hint)
    parse_session(document)
    job = {"owner": "", "environment_variables": {}, "lease_seconds": 0}
    try:
        shapes.from_json(wire.ClaimReply, {"job": job | {"session": json.loads(document)}})
    except ValueError as error:
        raise bad_request(error) from None
    return document.decode()


def _insert(hub: Hub, db: Connection, caller: Caller, session: Session, document: str) -> int:
    accounts.charge(hub, db, caller.user_pk, len(document))
    row = {
        "id": session.id,
        "owner_pk": caller.user_pk,
        "record": document,
        "record_size": len(document),
        "status": session.status,
        "event_count": 0,
        "event_bytes": 0,
        "changed_at": time.time(),
    }
    pk: int = db.execute(insert(sessions).returning(sessions.c.pk), row).scalar_one()
    _link_files(db, caller, pk, _needed_files(session))
    catalog.enter(db, caller.user_pk, pk, session)
    return pk


def _needed_files(session: Session) -> set[str]:
    context = session.session_context
    inputs = (*context.base_file_ids, context.seed_bundle_file_id or "", *context.view.file_ids)
    return {*session.file_ids, *inputs} - {""}


def _link_files(db: Connection, caller: Caller, session_pk: int, file_ids: Iterable[str]) -> None:
    if not (wanted := set(file_ids)):
        return
    query = select(files.c.id, files.c.pk).where(
        files.c.id.in_(list(filter(FILE_ID.fullmatch, wanted))),
        files.c.state == "whole",
        stored.own(caller),
    )
    found = {file.id: file.pk for file in db.execute(query)}
    if missing := wanted - set(found):
        raise stored.no_such_file(min(missing))
    linked = select(session_files.c.file_pk).where(session_files.c.session_pk == session_pk)
    if new := set(found.values()) - set(db.scalars(linked)):
        db.execute(insert(session_files), [{"session_pk": session_pk, "file_pk": pk} for pk in new])


def _draft_id(text: str) -> str:
    if not re.fullmatch(wire.DRAFT_ID, text):
        raise bad_request("'draft_id' is malformed")
    return text
