"""Which of a checkout's own changes may give way to arriving work."""

from collections.abc import Sequence

from git_teleport.errors import Refusal
from git_teleport.seed.manifest import Manifest, Snapshot
from git_teleport.seed.marks import Mark, fingerprint
from git_teleport.seed.restore.journal import Journal
from git_teleport.seed.restore.local import Local
from git_teleport.seed.secrets import has_credential_name
from git_teleport.text import printable


def sent_earlier(local: Local, marks: Sequence[Mark], manifest: Manifest) -> set[bytes] | None:
    """The work, if it is exactly as it last came or went, less what is not coming back."""
    for mark in marks:
        if mark.head == local.status.head:
            paths = (own_changes(local, [mark]) | set(mark.carried)) - local.unsavable
            if fingerprint(local.present(paths).snapshot) == mark.fingerprint:
                return paths.difference(manifest.withheld) | _conflicted(local)
    return None


def own_changes(local: Local, marks: Sequence[Mark]) -> set[bytes]:
    """Those that a send would take. The others can stay where they are."""
    staying = {*filter(has_credential_name, local.changes), *local.hidden, *local.unsavable}
    staying.update(*(mark.left_behind for mark in marks))
    return (local.changes.keys() - staying) | _conflicted(local)


def is_already(local: Local, paths: set[bytes], snapshot: Snapshot) -> bool:
    if local.status.head != snapshot.head:
        return False
    return fingerprint(local.present(paths).snapshot) == fingerprint(snapshot)


def refuse_to_replace(local: Local, paths: set[bytes], *, may_stash: bool) -> None:
    if local.operation or _conflicted(local):
        raise Refusal(
            "operation_in_progress",
            f"a {local.operation.name if local.operation else 'merge'} is in progress here",
            hint="finish or abort it first",
        )
    if paths and not may_stash:
        details = sorted(map(printable, paths))
        journal = Journal(local.checkout)
        record = next(map(journal.read, journal.ids()), None)
        if record and journal.is_unfinished(record):
            message = f"the last {record.action} here stopped half way"
            hint = "run 'git teleport undo', then try again"
            raise Refusal("interrupted", message, hint=hint, details=details)
        raise Refusal("dirty", "this checkout has changes of its own", details=details)


def _conflicted(local: Local) -> set[bytes]:
    return {path for path, change in local.changes.items() if change.stages}
