"""The record of a session, made from what was captured and shipped."""

import os
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.model.sections import metadata_of
from git_teleport.model.session import MAX_RECORD_SIZE, Session, SessionContext, Source, timestamp
from git_teleport.model.work import CommitSummary, StayedBehind, Withheld, Work
from git_teleport.repo import identity
from git_teleport.repo.refnames import short_name
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.marks import Mark
from git_teleport.seed.secrets import has_credential_name
from git_teleport.session.find import repository_keys
from git_teleport.session.shipment import Shipment, Shipped
from git_teleport.session.titles import without_secrets
from git_teleport.text import printable
from git_teleport.units import KIB

_MOST_COMMITS = 20
_MOST_LEFT_BEHIND, _LONGEST_PATH = 100, 500
_NEAREST_ANCESTORS = 5
_ROOM_FOR_SECTIONS, _ROOM_FOR_WITHHELD = 16 * KIB, 32 * KIB


def ancestors_after(parent: Mark | None) -> tuple[str, ...]:
    """The last few of any line, and the last received: for work that changes line."""
    if parent is None:
        return ()
    return (*dict.fromkeys([*parent.lineage[:_NEAREST_ANCESTORS], *parent.received[:1]]),)


def keys_of(captured: Capture) -> list[str]:
    default = captured.default_branch()
    return repository_keys(
        captured.checkout, captured.snapshot.head, default.oid if default else None
    )


def withheld_from(captured: Capture) -> tuple[Withheld, ...]:
    """Only `--include` and `seed.include` let such files into a capture."""
    if not (captured.wishes.include or captured.checkout.config.get("seed.include")):
        return ()
    changes = captured.changes
    paths = captured.checkout.ignored_among(p for p, each in changes.items() if each.untracked)
    paths.update(filter(has_credential_name, changes))
    return withheld_among(captured, paths)


def withheld_among(captured: Capture, paths: Iterable[bytes]) -> tuple[Withheld, ...]:
    changes = captured.changes
    return tuple(Withheld(p, *(changes[p].head or ())) for p in sorted(paths) if p in changes)


def with_withheld(work: Work, found: tuple[Withheld, ...]) -> Work:
    """For a schedule's job on it. A list too long for a record is better unknown than cut."""
    fits = sum(len(each.path) + 64 for each in found) < _ROOM_FOR_WITHHELD
    return work._replace(withheld=found if fits else None)


def describe_work(captured: Capture, shipment: Shipment, parent: Mark | None) -> Work:
    seed, objects, snapshot = shipment.seed, captured.objects, captured.snapshot
    manifest = seed.manifest
    branch = snapshot.working_branch
    fork_point = _fork_point(captured, seed.unpushed)
    default = manifest.default_branch
    anchors = (snapshot.head, fork_point, default.oid if default else None, *manifest.shallow[:4])
    return Work(
        branch=printable(os.fsencode(short_name(branch))) if branch else None,
        head=snapshot.head,
        repository_name=printable(identity.repository_name(captured.checkout, manifest.remotes)),
        host=printable(os.uname().nodename),
        checkout_id=identity.checkout_id(captured.checkout),
        scope=shipment.scope,
        size=seed.size,
        counts=manifest.counts,
        commits=tuple(
            CommitSummary(oid, without_secrets(printable(objects.commit(oid).subject))[:200])
            for oid in seed.unpushed[:_MOST_COMMITS]
        ),
        operation=snapshot.operation.name if snapshot.operation else None,
        left_behind=tuple(
            StayedBehind(printable(path)[:_LONGEST_PATH], reason)
            for path, reason in manifest.left_behind[:_MOST_LEFT_BEHIND]
        ),
        ancestors=ancestors_after(parent),
        base_tips=tuple(link.tip for link in shipment.bases),
        base_is_cut=shipment.base_is_cut,
        anchors=tuple(dict.fromkeys(filter(None, anchors))),
        fork_point=fork_point,
    )


def new_session(
    session_id: str,
    title: str,
    work: Work,
    shipment: Shipment,
    shipped: Shipped,
    keys: list[str],
    parent: Mark | None,
) -> Session:
    manifest = shipment.seed.manifest
    default = manifest.default_branch if manifest.fetchable else None
    sources = (
        Source(remote.url, short_name(default.branch))
        for remote in manifest.remotes
        if default and remote.name == default.remote
    )
    if parent and not manifest.remotes:
        keys = [*keys, *(f"after:{label}" for label in parent.received[:1])]
    session = Session(
        id=session_id,
        title=title,
        created_at=time_after(parent.time if parent else ""),
        parent_id=work.ancestors[0] if work.ancestors else None,
        session_context=SessionContext(tuple(sources), shipped.seed_file_id, shipped.base_file_ids),
        repository_keys=tuple(keys),
        file_ids=(*shipped.base_file_ids, shipped.seed_file_id),
        metadata=metadata_of(work),
    )
    if len(shapes.dumps(session)) > MAX_RECORD_SIZE - _ROOM_FOR_SECTIONS:
        raise Failure(
            "too_large",
            "the session's record would be too large for any machine to read",
            hint="give it a shorter message",
        )
    return session


def _fork_point(captured: Capture, unpushed: list[str]) -> str | None:
    """The newest published commit that the work builds on, which a merge may have moved."""
    objects, cut = captured.objects, captured.checkout.shallow_commits()
    parents = {
        parent for oid in unpushed if oid not in cut for parent in objects.commit(oid).parents
    }
    published = parents.difference(unpushed)
    if len(published) > 1:
        return captured.checkout.git.text("merge-base", unpushed[0], *sorted(published)[:1000])
    return next(iter(published), None)


def time_after(parents_time: str) -> str:
    """Now, unless the parent's machine has a faster clock: a session is never older than it."""
    now = datetime.now(UTC)
    if parents_time:
        now = max(now, datetime.fromisoformat(parents_time) + timedelta(microseconds=1))
    return timestamp(now)
