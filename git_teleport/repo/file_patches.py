"""The patch between two trees, a file at a time, with git's own counts."""

from collections.abc import Iterator
from typing import IO, NamedTuple

from git_teleport.repo.git import Git
from git_teleport.repo.patches import LARGEST_SHOWN
from git_teleport.repo.reader import describe_all
from git_teleport.repo.trees import GITLINK, Difference, changed_files

_OPTIONS = ("-r", "-z", "--raw", "--numstat", "--patch", "-M", "--ignore-submodules=none")
_Counts = tuple[int, int] | None
_NEXT_FILE = b"\ndiff --git "


class FilePatch(NamedTuple):
    change: Difference
    size: int | None  # of the new version, or else the old
    old_path: bytes | None = None  # if it was renamed
    counts: _Counts = None  # lines added and removed, unless it is binary
    hunks: bytes = b""  # one byte more than was asked for, if they are cut short
    is_large: bool = False  # so it was not compared


def file_patches(git: Git, old: str, new: str, longest: int) -> Iterator[FilePatch]:
    """At most `longest` bytes of each file's hunks are held in memory."""
    if not (changes := {each.path: each for each in changed_files(git, old, new)}):
        return
    sizes = _sizes(git, changes)
    large = [path for path, found in sizes.items() if max(found, default=0) > LARGEST_SHOWN]
    yield from (FilePatch(changes[path], sizes[path][-1], is_large=True) for path in large)
    left_out = (b":(exclude,literal)" + path for path in large)
    git = git.with_settings({"diff.suppressBlankEmpty": "false"})
    with git.start("diff-tree", *_OPTIONS, old, new, "--", *left_out) as diff:
        fields = _Delimited(diff.stdout)
        for status, old_path, path, counts in _summaries(fields):
            # A file that became a link, or the reverse, is a deletion and an addition.
            parts = (_hunks(fields, longest) for _ in range(2 if status == b"T" else 1))
            change = changes[path]._replace(old=changes[old_path or path].old)
            size = sizes[path][-1] if sizes[path] else None
            yield FilePatch(change, size, old_path, counts, b"".join(parts))
        diff.output()


class _Delimited:
    def __init__(self, source: IO[bytes]) -> None:
        self._source, self._held = source, bytearray()

    def until(self, delimiter: bytes = b"\0", longest: int = 1 << 20) -> bytes:
        """The start of what comes before the next `delimiter`, or before the end."""
        held, kept = self._held, bytearray()
        while (end := held.find(delimiter)) < 0:
            if not (chunk := self._source.read(1 << 16)):
                end = len(held)
                break
            passed = max(0, len(held) - len(delimiter))
            kept += held[: min(passed, longest - len(kept))]
            del held[:passed]
            held += chunk
        kept += held[: min(end, longest - len(kept))]
        del held[: end + len(delimiter)]
        return bytes(kept)


def _sizes(git: Git, changes: dict[bytes, Difference]) -> dict[bytes, list[int]]:
    blobs = {
        path: [side.oid for side in sides if side and side.mode != GITLINK]
        for path, *sides in [(each.path, each.old, each.new) for each in changes.values()]
    }
    found = describe_all(git, (oid for oids in blobs.values() for oid in oids))
    return {path: [found[o].size for o in oids if o in found] for path, oids in blobs.items()}


def _summaries(fields: _Delimited) -> list[tuple[bytes, bytes | None, bytes, _Counts]]:
    """--raw lists every file, and then --numstat does."""
    named, summaries = [], []
    while (field := fields.until()).startswith(b":"):
        status = field.rpartition(b" ")[2][:1]
        named.append((status, fields.until() if status == b"R" else None, fields.until()))
    for status, old_path, path in named if field else ():
        added, removed, _ = field.split(b"\t", 2)
        counts = None if added == b"-" else (int(added), int(removed))
        summaries.append((status, old_path, path, counts))
        for _ in range(3 if old_path else 1):  # a rename's paths are fields of their own
            field = fields.until()
    return summaries


def _hunks(fields: _Delimited, longest: int) -> bytes:
    """No line of a file can pass for a header, as each starts with its mark."""
    room_for_header = 1 << 16
    _, found, rest = fields.until(_NEXT_FILE, longest + room_for_header).partition(b"\n@@ ")
    return (b"@@ " + rest.removesuffix(b"\n") + b"\n")[: longest + 1] if found else b""
