"""Names that a disk takes for one, because it ignores case or Unicode form."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Self

from git_teleport import disk
from git_teleport.errors import Refusal
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.trees import Difference, parents_of
from git_teleport.text import printable

_COMPOSED, _DECOMPOSED = b"probe-\xc3\xa9", b"probe-e\xcc\x81"


class Blindness(NamedTuple):
    """What a checkout's disk, or its git, overlooks in a name."""

    to_case: bool
    to_form: bool

    @classmethod
    def of(cls, checkout: Checkout, *, probe: bool = False) -> Self:
        """The configuration may be from another disk. `probe` leaves a file to look for."""
        config, state = checkout.config, os.fsencode(checkout.state)
        if probe and not os.path.lexists(os.path.join(state, _COMPOSED)):
            disk.write_file(checkout.state / os.fsdecode(_COMPOSED), b"", durable=False)
        return cls(
            config.boolean("core.ignoreCase") or os.path.lexists(checkout.path(b".GIT")),
            config.boolean("core.precomposeUnicode")
            or os.path.lexists(os.path.join(state, _DECOMPOSED)),
        )

    def fold(self, name: bytes) -> bytes:
        """Equal for twins."""
        if name.isascii():
            return name.lower() if self.to_case else name
        text = name.decode(errors="surrogateescape")
        text = unicodedata.normalize("NFD", text) if self.to_form else text
        return (text.casefold() if self.to_case else text).encode(errors="surrogateescape")

    def groups(self, names: Iterable[bytes], around: Iterable[bytes]) -> list[list[bytes]]:
        """Each set of twins among `names` that has the folded name of one of `around`."""
        found: dict[bytes, list[bytes]] = {self.fold(name): [] for name in around}
        for name in names:
            if (group := found.get(self.fold(name))) is not None:
                group.append(name)
        return [sorted(group) for group in found.values() if len(group) > 1]

    def respelled(self, writes: Sequence[Difference]) -> list[bytes]:
        """The new files and folders that take the place of a twin."""
        if not any(self):
            return []
        added = _with_folders(path for path, old, _ in writes if not old)
        removed = _with_folders(path for path, _, new in writes if not new)
        leaving = set(map(self.fold, removed - added))
        return sorted(name for name in added - removed if self.fold(name) in leaving)

    def refuse_twins(
        self, view: Checkout, tree: str, writes: Sequence[Difference], untracked: Collection[bytes]
    ) -> None:
        """Refuse `writes`, which lead to `tree`, if one would land on its twin.

        Folders may merge, as long as the index remembers which of them each new file is in.
        """
        if not (any(self) and writes):
            return
        names = set(view.online.run("ls-tree", "-rtz", "--name-only", tree).split(b"\0"))
        added = {path for path, old, _ in writes if not old}
        removed = {path for path, _, new in writes if not new} - names
        files = {each.path for each in writes}
        folders = {folder for path in names for folder in path.rpartition(b"/")[:1]}
        folders |= _with_folders(folders)
        unindexed = _with_folders(added.intersection(untracked))
        clashes = []
        for group in self.groups(names | removed, _with_folders(files)):
            before = [name for name in group if name not in added and name not in folders]
            after = [name for name in group if name not in removed]
            may_merge = folders.issuperset(after) and unindexed.isdisjoint(after)
            if (before[1:] and not files.isdisjoint(before)) or (after[1:] and not may_merge):
                clashes.append(" and ".join(map(printable, group)))
        if clashes:
            raise Refusal(
                "name_clash",
                "this disk cannot tell these names apart, so one file would replace the other",
                hint="where the work is, rename one of them, or omit it with 'send --exclude'",
                details=sorted(clashes),
            )


def _with_folders(paths: Iterable[bytes]) -> set[bytes]:
    return {name for path in paths for name in (path, *parents_of(path))}
