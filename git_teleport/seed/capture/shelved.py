"""Capturing work that is in no work tree: a branch with its parked edits, or a stash."""

from git_teleport.errors import Failure, Finding, Refusal
from git_teleport.repo.checkout import Ref
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.stashes import StashEntry
from git_teleport.repo.status import Change
from git_teleport.repo.trees import changed_files, edit_tree
from git_teleport.seed.capture import selection
from git_teleport.seed.capture.capture import Capture, submodules_at
from git_teleport.seed.capture.commit_leaks import ALLOW_HISTORY, MESSAGE
from git_teleport.seed.capture.selection import Selection
from git_teleport.seed.capture.stash import WorkingState
from git_teleport.seed.manifest import Snapshot
from git_teleport.seed.secrets.files import leaks_in


def capture_snapshot(
    objects: ObjectStore, refs: dict[str, Ref], snapshot: Snapshot, wishes: Selection
) -> Capture:
    """Its edits are not searched for secrets: they must have come from a store."""
    git, empty = objects.checkout.online, objects.checkout.empty_tree
    changes = {
        path: Change(old, new)
        for path, old, new in changed_files(git, snapshot.head_tree, snapshot.index_tree)
    }
    untracked = {}
    for path, old, new in changed_files(git, snapshot.index_tree, snapshot.files_tree):
        change = changes.get(path, Change(old, old))
        if old or path in snapshot.intent_to_add:
            changes[path] = change._replace(work_mode=new.mode if new else 0)
        else:
            changes[path], untracked[path] = change._replace(untracked=True), new
    state = WorkingState(
        snapshot,
        edit_tree(objects, snapshot.files_tree, dict.fromkeys(untracked)),
        edit_tree(objects, empty, untracked) if untracked else None,
    )
    submodules = submodules_at(objects.checkout, snapshot.head) if snapshot.head else ()
    return Capture(objects, state, refs, changes, {}, None, submodules, wishes=wishes)


def capture_stash(
    objects: ObjectStore, refs: dict[str, Ref], entry: StashEntry, wishes: Selection
) -> Capture:
    """As it would be if it were applied to its own commit. The stash itself travels too."""
    checkout, commit = objects.checkout, objects.commit(entry.oid)
    if len(commit.parents) not in (2, 3):
        hint = "give it a branch with 'git branch NAME STASH', and drop it"
        raise Failure("bad_stash", "'git stash' did not make this entry", hint=hint)
    _refuse_secrets(objects, entry, wishes)
    head_tree, index_tree, *others = (objects.commit(oid).tree for oid in commit.parents)
    untracked = {
        path: new
        for tree in others
        for path, _, new in changed_files(checkout.git, checkout.empty_tree, tree)
    }
    files_tree = edit_tree(objects, commit.tree, untracked)
    snapshot = Snapshot(commit.parents[0], None, head_tree, index_tree, files_tree)
    captured = capture_snapshot(objects, refs, snapshot, wishes)
    return captured._replace(submodules=(), other_commits=(entry.oid, *commit.parents[1:]))


def _refuse_secrets(objects: ObjectStore, entry: StashEntry, wishes: Selection) -> None:
    allowed = " ".join(objects.checkout.config.get_all(ALLOW_HISTORY)).split()
    if any(len(name) >= 7 and entry.oid.startswith(name) for name in allowed):
        return
    messages = b"\n".join([entry.message, objects.read(entry.oid).partition(b"\n\n")[2]])
    found = [Finding(MESSAGE, leak.reason) for leak in leaks_in([messages])][:1]
    if found := [*found, *selection.objections_to_stash(objects, entry.oid, wishes)]:
        raise Refusal(
            "secret_found",
            "the stash has changes that must not leave",
            hint="drop it, or stash it again without them; "
            f"or allow it with 'git config --add {ALLOW_HISTORY} {entry.oid[:12]}'",
            findings=found,
        )
