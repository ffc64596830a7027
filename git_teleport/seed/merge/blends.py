"""The files of a merged tree that both sides changed, and what each was made from."""

import functools
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from git_teleport.repo.objects import ObjectStore
from git_teleport.repo.reader import ObjectReader
from git_teleport.repo.trees import EXECUTABLE, FILE, TREE, Entry
from git_teleport.seed.merge.texts import MergedText
from git_teleport.units import MIB

_LARGEST_TEXT = 32 * MIB


class Blend(NamedTuple):
    path: bytes
    versions: tuple[Entry | None, ...]  # the base's, ours, theirs and the merged one

    def text(self, objects: ObjectStore) -> MergedText:
        return MergedText(*(_content(objects, each) for each in self.versions))


def blends(objects: ObjectStore, trees: Sequence[str], conflicts: Container[bytes]) -> list[Blend]:
    """`trees` are the base, ours, theirs and the result. Only what git merged is read."""
    merged, renamed = trees[-1], functools.cache(_renamed)
    return [
        Blend(
            path,
            tuple(
                version or renamed(objects, tree, merged).get(path)
                for tree, version in zip(trees, versions, strict=True)
            ),
        )
        for path, versions in _within(objects, b"", trees)
        if path not in conflicts
    ]


def text_at(objects: ObjectStore, path: bytes, *trees: str) -> MergedText:
    return MergedText(*(content_at(objects, path, tree) for tree in trees))


def content_at(objects: ObjectStore, path: bytes, tree: str) -> bytes:
    return _content(objects, _entry_at(objects, tree, path))


def _entry_at(objects: ObjectStore, tree: str, path: bytes) -> Entry | None:
    found: Entry | None = Entry(TREE, tree)
    for name in path.split(b"/"):
        found = _listing(objects, found.oid).get(name) if found and found.mode == TREE else None
    return found


def _listing(objects: ObjectStore, tree: str | None) -> dict[bytes, Entry]:
    entries = objects.entries(tree) if tree else ()
    return {name: Entry(int(mode, 8), oid.hex()) for mode, name, oid in entries}


def _content(objects: ObjectStore, file: Entry | None) -> bytes:
    """What has no lines to count is one line: its id."""
    if not file:
        return b""
    if file.mode not in (FILE, EXECUTABLE):
        return file.oid.encode()
    if objects.describe(file.oid):
        content = objects.read(file.oid) if objects.size(file.oid) <= _LARGEST_TEXT else None
    else:  # in a partial clone
        with ObjectReader(objects.checkout.online) as reader:
            content = reader.read(file.oid, _LARGEST_TEXT)
    return file.oid.encode() if content is None or b"\0" in content else content


def _within(objects: ObjectStore, folder: bytes, trees: Sequence[str | None]) -> Iterator[Blend]:
    listings = [_listing(objects, tree) for tree in trees]
    for name, made in listings[-1].items():
        versions = [listing.get(name) for listing in listings]
        _, ours, theirs = oids = [each and each.oid for each in versions[:3]]
        if made.oid in (ours, theirs) and len(set(oids)) < 3:
            continue
        alike = tuple(
            v if v and (v.mode == TREE) == (made.mode == TREE) else None for v in versions
        )
        if made.mode == TREE:
            yield from _within(objects, folder + name + b"/", [v and v.oid for v in alike])
        elif made.mode in (FILE, EXECUTABLE):
            yield Blend(folder + name, alike)


def _renamed(objects: ObjectStore, old: str, new: str) -> dict[bytes, Entry]:
    """What `old` has of each file that `new` has under another name."""
    options = ("-r", "-z", "-M30%", "--diff-filter=R")
    fields = objects.checkout.online.run("diff-tree", *options, old, new).split(b"\0")
    summaries = (summary[1:].split() for summary in fields[:-1:3])
    return {
        path: Entry(int(summary[0], 8), summary[2].decode())
        for summary, path in zip(summaries, fields[2::3], strict=True)
    }
