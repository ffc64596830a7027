"""Where to cut the history of a partial clone, so that nothing has to be fetched."""

from collections.abc import Collection

from git_teleport.repo.git import lines
from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.trees import is_tree
from git_teleport.seed.pack.memory import Reach


def cut_where_missing(
    objects: ObjectStore, reach: Reach, needed: Collection[str], published: Collection[str]
) -> Reach:
    """`reach` less the commits that lack objects. `needed` ones stay even so, with their gaps."""
    if reach.hidden:
        revisions = lines([*reach.tips, *(f"^{oid}" for oid in reach.hidden)])
        options = ("--objects", "--quiet", "--missing=print", "--stdin")
        if not objects.checkout.git.run("rev-list", *options, stdin=revisions):
            return reach
        reach = reach._replace(hidden=frozenset())  # a cut would part it from its base anyway
    whole = _Completeness(objects)
    has_gaps = not all(map(whole.commit, needed))
    unpushed = set(objects.commits(needed, published)) if has_gaps else set()
    tips = {tip for tip in reach.tips if tip in needed or whole.commit(tip)}
    shallow, seen, pending = set(reach.shallow), set(tips), list(tips)
    while pending:
        if (oid := pending.pop()) in reach.shallow:
            continue
        parents = objects.commit(oid).parents
        if oid in unpushed or all(map(whole.commit, parents)):
            pending += (parent for parent in parents if parent not in seen)
            seen.update(parents)
        else:
            shallow.add(oid)
    return reach._replace(tips=frozenset(tips), shallow=frozenset(shallow), partial=has_gaps)


class _Completeness:
    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects
        self._present: set[bytes] = set()

    def commit(self, oid: str) -> bool:
        if not self._objects.describe(oid):
            return False
        visited = set()
        pending = [(b"40000", b"", bytes.fromhex(self._objects.commit(oid).tree))]
        while pending:
            mode, _, entry = pending.pop()
            if mode == b"160000" or entry in self._present or entry in visited:
                continue
            if not self._objects.describe(entry.hex()):
                return False
            visited.add(entry)
            if is_tree(mode):
                pending += self._objects.entries(entry.hex())
        self._present |= visited
        return True
