"""What a session that is being sent says of its place in its line."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator

from git_teleport.errors import Failure, NotFound
from git_teleport.model.descent import AttachedBase, Descent, Point, dominates
from git_teleport.model.session import Session
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.git import lines
from git_teleport.repo.reader import MissingObject
from git_teleport.repo.refnames import is_job_branch, short_name
from git_teleport.repo.remotes import pushed_tips
from git_teleport.repo.stashes import stash_list
from git_teleport.repo.trees import Entry, replaced_files
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.marks import Marks, fingerprint, whole_fingerprint
from git_teleport.seed.positions import Position, Positions, line_of
from git_teleport.session.lines.held import held_in
from git_teleport.session.lines.shared import SharedSeeds, is_frontier
from git_teleport.session.lines.survey import survey
from git_teleport.session.lines.tips import (
    Sighting,
    Tip,
    descent_of,
    is_in_a_line,
    last_sighting,
    tips_among,
)
from git_teleport.stores.base import Draft, Store
from git_teleport.text import printable

_MOST_WITNESSES, _MOST_NAMED = 8, 5


def line_sent(captured: Capture) -> str:
    return line_of(captured.snapshot.working_branch)


def descent_at(point: Point, captured: Capture) -> Descent:
    snapshot, default = captured.snapshot, captured.default_branch()
    descent = Descent(
        line_sent(captured),
        point.version,
        point.replica,
        fingerprint_of(captured),
        has_wip(captured),
    )
    if not (default and default.oid and snapshot.head):
        return descent
    descent = descent._replace(default_tip=default.oid)
    if snapshot.operation or _busy_submodules(captured):
        return descent  # no merge into the default branch can be seen to hold these
    objects, fork = captured.objects, captured.objects.merge_base(snapshot.head, default.oid)
    edited = sorted((path, each.head) for path, each in captured.changes.items())
    witnesses = _witnesses(edited if fork else ())
    # A partial clone may lack the old trees, and Python cannot follow folders to any depth.
    with contextlib.suppress(MissingObject, RecursionError):
        if fork and fork != snapshot.head:
            old = objects.commit(fork).tree
            witnesses = _witnesses(replaced_files(objects, old, snapshot.files_tree))
    return descent._replace(
        witnesses=witnesses, is_empty=fork == snapshot.head and not descent.has_wip
    )


def _witnesses(changed: Iterable[tuple[bytes, Entry | None]]) -> dict[bytes, str]:
    plain = ((path, old.oid if old else "") for path, old in changed if b"\n" not in path)
    return dict(itertools.islice(plain, _MOST_WITNESSES))


def has_wip(captured: Capture) -> bool:
    snapshot = captured.snapshot
    return bool(snapshot.has_wip or snapshot.operation or _busy_submodules(captured))


def unchanged_since(captured: Capture, *, is_automatic: bool) -> Position | None:
    """Its position, if the work is exactly as it last came or went, or as it was parked."""
    if not (position := Positions(captured.checkout).get(line_sent(captured))):
        return None
    if (position.is_parked or not position.has_wip) and not has_wip(captured):
        return position if position.head == captured.snapshot.head else None
    label = position.point.id
    if _is_as_marked(captured, label) or (is_automatic and _only_takes_less(captured, label)):
        return position
    return None


def overrules_a_tip(position: Position, captured: Capture, store: Store) -> bool:
    """Whether the work tree has had a tip, and has since taken other work in its place."""
    if dominates(position.point.version, position.version):
        return False
    line, ours = line_sent(captured), fingerprint_of(captured)
    tips = (tip for tip in survey(store, captured.checkout).tips if tip.line == line)
    return any(tip.fingerprint != ours and tip.point.is_within(position.version) for tip in tips)


def holder_of(
    position: Position, line: str, checkout: Checkout, store: Store
) -> Session | Tip | None:
    """The session that it stands on, or else a tip that descends from that."""
    session = readable_session(store, position.point.id)
    if session and is_in_a_line(session) and descent_of(session).line == line:
        return session  # unless --worktree gave it another branch
    return tip_above(position.point, line, checkout, store)


def readable_session(store: Store, session_id: str) -> Session | None:
    try:
        return store.session(session_id)
    except Failure as failure:
        if failure.code not in ("not_found", "bad_record", "wrong_key"):
            raise
        return None


def tip_above(point: Point, line: str, checkout: Checkout, store: Store) -> Tip | None:
    """One that is that session, or descends from it."""
    tips = survey(store, checkout).tips
    return next((tip for tip in tips if tip.line == line and point.is_within(tip.version)), None)


def attached_bases(
    point: Point, line: str, checkout: Checkout, store: Store, draft: Draft, seen: Sighting | None
) -> Iterator[AttachedBase]:
    """If the line has forked at a state which only we still have, others need it to merge."""
    seeds = SharedSeeds(checkout)
    # Only automatic sessions are pruned unasked, and looking costs a connection.
    if not ((position := Positions(checkout).get(line)) and position.took_automatic):
        return
    tips = [tip for tip in (seen or survey(store, checkout)).tips if tip.line == line]
    rivals = [tip for tip in tips if not (tip.ends_line or tip.point.is_within(point.version))]
    for base in seeds.points() if rivals else ():
        if is_frontier(base, point.version) and any(base.is_within(t.version) for t in rivals):
            try:
                store.session(base.id)
            except NotFound:
                yield AttachedBase(base, draft.put_file(seeds.path(base.id)).id)


def note_seen(sent: Iterable[Session], checkout: Checkout, store: Store) -> None:
    """So that `status --offline` knows of them."""
    seen = last_sighting(checkout, store.location) or Sighting(store.location, 0, [], [], {})
    tips = tips_among([*map(Tip.of, sent), *seen.tips], {})
    seen._replace(tips=tips, judged="").save(checkout)


def other_work(captured: Capture) -> list[str]:
    """Notes on what is unfinished in this repository, and is not part of a send."""
    checkout, notes = captured.checkout, []
    if count := len(stash_list(checkout)):
        notes.append(f"not sent: what is in 'git stash list' ({count})")
    positions = Positions(checkout).all()
    sent = {line: each.head for line, each in positions.items() if not each.is_direct}
    safe = {*pushed_tips(captured.refs), *captured.snapshot.commits}
    results = pushed_tips(captured.refs, by_jobs=True)
    others = {
        name: ref.oid
        for name, ref in captured.refs.items()
        if name.startswith("refs/heads/") and ref.oid not in safe and ref.oid != sent.get(name)
        if not (is_job_branch(name) and ref.oid in results)
    }
    revisions = lines([*others.values(), *(f"^{oid}" for oid in safe)])
    unpushed = (
        set(checkout.git.text("rev-list", "--stdin", stdin=revisions).split()) if others else ()
    )
    if names := [
        printable(os.fsencode(short_name(n))) for n, oid in others.items() if oid in unpushed
    ]:
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        notes.append(f"not sent: the unpushed commits on {', '.join(names[:_MOST_NAMED])}{more}")
    return notes


def fingerprint_of(captured: Capture) -> str:
    busy = {path: fingerprint_of(inner) for path, inner in _busy_submodules(captured).items()}
    return whole_fingerprint(captured.snapshot, busy)


def _busy_submodules(captured: Capture) -> dict[bytes, Capture]:
    """Those with edits, or on another commit than the staged one."""
    return {
        path: inner
        for path, _, inner, gitlinks in captured.submodules
        if has_wip(inner) or (gitlinks and inner.snapshot.head != gitlinks[0])
    }


def _only_takes_less(captured: Capture, label: str) -> bool:
    """Nothing has changed, but files came or went on request that this capture leaves."""
    marks = Marks(captured.checkout).among([label])
    is_less = any(captured.changes.keys() < set(mark.carried) for mark in marks)
    return is_less and held_in(captured.checkout).is_as_marked


def _is_as_marked(captured: Capture, label: str) -> bool:
    marks = Marks(captured.checkout).among([label])
    return any(mark.fingerprint == fingerprint(captured.snapshot) for mark in marks) and all(
        _is_as_marked(each.capture, label) for each in captured.submodules
    )
