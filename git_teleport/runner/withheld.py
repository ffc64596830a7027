"""Keeping the credentials and ignored files that a job was given out of its commits."""

from collections.abc import Iterable

from git_teleport.model.work import Withheld
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.trees import Entry, edit_tree


def without(objects: ObjectStore, tree: str, withheld: Iterable[Withheld]) -> str:
    edits = {path: Entry(mode, oid) if mode else None for path, mode, oid in withheld}
    return edit_tree(objects, tree, edits)
