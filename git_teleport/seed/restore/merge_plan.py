"""One checkout's part in an arrival that is merged with the work there."""

from collections.abc import Mapping, Sequence

from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Ref
from git_teleport.repo.plumbing import PlumbingObjects
from git_teleport.repo.trees import changed_files, edit_tree
from git_teleport.seed.manifest import Manifest, Snapshot
from git_teleport.seed.marks import Mark, fingerprint
from git_teleport.seed.merge.states import MergedState, SharedState, committed, merge_states
from git_teleport.seed.restore import own_work
from git_teleport.seed.restore.local import Local
from git_teleport.seed.restore.own_work import Replaceable
from git_teleport.seed.restore.policy import MergeTerms
from git_teleport.seed.restore.unpack import Unpacked
from git_teleport.text import printable


def taking_part(
    local: Local, marks: Sequence[Mark], unpacked: Unpacked, base: SharedState | None
) -> Replaceable:
    """The changes here that a send would take, and those that came or went on request."""
    theirs = unpacked.manifest.snapshot
    if paused := local.operation or theirs.operation:
        where = "is in progress here" if local.operation else "is paused in the arriving work"
        raise Refusal("operation_in_progress", f"a {paused.name} {where}, and cannot be merged")
    if theirs.conflicts or any(change.stages for change in local.changes.values()):
        where = "the arriving work has" if theirs.conflicts else "this checkout has"
        raise Refusal(
            "operation_in_progress", f"{where} unresolved conflicts, and cannot be merged"
        )
    carried = {path for mark in marks for path in mark.carried}
    edited = _edited_since_shared(unpacked, base.snapshot) if base else set()
    paths = (own_work.own_changes(local, marks, carried) | carried | edited) - local.unsavable
    left_behind = {path for mark in marks for path in mark.left_behind}
    return Replaceable(paths, (paths & left_behind) - edited)


def _edited_since_shared(unpacked: Unpacked, base: Snapshot) -> set[bytes]:
    """By the other side. A later send from here may have left them behind, yet they are here."""
    git, theirs = unpacked.view.online, unpacked.manifest.snapshot
    shared = {each.path for each in changed_files(git, base.head_tree, base.files_tree)}
    edits = changed_files(git, base.files_tree, theirs.files_tree) if shared else ()
    return shared.intersection(e.path for e in edits if e.new) - set(unpacked.manifest.withheld)


def merged(
    terms: MergeTerms,
    ours: Snapshot | None,
    unpacked: Unpacked,
    refs: Mapping[str, Ref],
    gitlinks: Mapping[bytes, str],
    *,
    is_submodule: bool,
) -> MergedState:
    """`ours` is None if the work tree is on another line."""
    manifest, view, theirs = unpacked.manifest, unpacked.view, unpacked.manifest.snapshot
    base = terms.base and terms.base.snapshot
    with PlumbingObjects(view) as objects:  # libgit2 cannot see into the quarantine
        if not ours:
            if not (branch := refs.get(theirs.branch or "")):
                return MergedState(theirs, None)
            ours = committed(objects, branch.oid, theirs.branch)
        if base and not terms.has_its_edits:
            base = committed(objects, base.head, base.branch)
        if base and manifest.withheld:  # the other side has not deleted these
            absent = changed_files(view.online, theirs.files_tree, base.files_tree)
            kept = {path: had for path, _, had in absent if path in manifest.withheld}
            theirs = theirs._replace(files_tree=edit_tree(objects, theirs.files_tree, kept))
        published = published_commits(refs, [manifest])
        # The superproject's commits name a submodule's, which therefore keep their ids.
        fixed = None if is_submodule else published
        state = merge_states(objects, base, ours, theirs, fixed, gitlinks)
        if state.snapshot.conflicts and terms.base and not terms.has_its_edits:
            base = _with_committed_edits(
                objects, terms.base.snapshot, terms.parked_on or ours.head, state.snapshot
            )
            state = merge_states(objects, base, ours, theirs, fixed, gitlinks)
    if terms.only_if_trivial and fingerprint(state.snapshot) != fingerprint(theirs):
        is_only_pulled = not (ours.has_wip or (base and base.has_wip) or state.note)
        if not is_only_pulled or (
            ours.head and view.commits_only_on(ours.head, [*published, theirs.head])
        ):
            raise Refusal("diverged", "the work has changed both here and there")
    if not terms.allow_conflicts:
        refuse_conflicts(state.snapshot)
    return state


def published_commits(refs: Mapping[str, Ref], manifests: Sequence[Manifest]) -> list[str]:
    """Those that a remote holds, as far as either side knows."""
    tracking = (ref.commit for name, ref in refs.items() if name.startswith("refs/remotes/"))
    upstreams = (m.upstream.oid for m in manifests if m.upstream and m.upstream.remote != ".")
    return [oid for oid in (*tracking, *upstreams) if oid]


def refuse_conflicts(merged: Snapshot) -> None:
    if merged.conflicts:
        raise Refusal(
            "conflict",
            "the two sides' changes conflict, so nothing was changed",
            hint="make them agree here first; or add --allow-conflicts to write conflict markers",
            details=sorted({printable(each.path) for each in merged.conflicts}),
        )


def _with_committed_edits(
    objects: PlumbingObjects, shared: Snapshot, later: str | None, conflicted: Snapshot
) -> Snapshot:
    """Of its edits, only those that conflict because commits up to `later` have built on them."""
    git, base = objects.checkout.online, committed(objects, shared.head, shared.branch)
    touched = changed_files(git, base.head_tree, committed(objects, later, None).head_tree)
    paths = {each.path for each in touched} & {each.path for each in conflicted.conflicts}
    edits = changed_files(git, base.head_tree, shared.files_tree)
    files = edit_tree(objects, base.head_tree, {p: new for p, _, new in edits if p in paths})
    return base._replace(index_tree=files, files_tree=files)
