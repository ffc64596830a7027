"""Keeping the credentials and ignored files that a job was given out of its commits."""

from collections.abc import Iterable

from git_teleport.model.session import Withheld
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.trees import Entry, edit_tree
from git_teleport.seed.capture.capture import Capture
from git_teleport.seed.secrets import has_credential_name


def withheld_from(captured: Capture) -> tuple[Withheld, ...]:
    """Only `--include` and `seed.include` let such files into a capture."""
    if not (captured.wishes.include or captured.checkout.config.get("seed.include")):
        return ()
    changes = captured.changes
    paths = captured.checkout.ignored_among(p for p, each in changes.items() if each.untracked)
    paths.update(filter(has_credential_name, changes))
    return tuple(Withheld(path, *(changes[path].head or ())) for path in sorted(paths))


def without(objects: ObjectStore, tree: str, withheld: Iterable[Withheld]) -> str:
    edits = {path: Entry(mode, oid) if mode else None for path, mode, oid in withheld}
    return edit_tree(objects, tree, edits)
