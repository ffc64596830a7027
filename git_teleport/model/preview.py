"""Changes as a hub's page shows them. The hub cannot work them out, since it has no history.

A preview is gzip of one line of JSON, its index, and then the files' patches.
"""

import zlib
from typing import Literal, NamedTuple

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.model.work import CommitSummary
from git_teleport.units import MIB

MOST_FILES = 20_000
MOST_COMMITS = MOST_ARTIFACTS = 1000
LARGEST_PATCH = MIB
LARGEST_PATCHES = 16 * MIB
_LARGEST_INDEX = 8 * MIB
LARGEST_PREVIEW = _LARGEST_INDEX + LARGEST_PATCHES + 1
_GZIP = 31


class ChangedFile(NamedTuple):
    path: bytes
    state: str = "modified"  # or "added", "untracked", "deleted", "renamed", "conflicted"
    old_path: bytes | None = None
    old_mode: int = 0
    new_mode: int = 0
    added: int | None = None  # lines; None if it is binary, or too large to count
    removed: int | None = None
    size: int | None = None
    start: int = 0  # of its hunks among the patches
    end: int = 0
    gap: Literal["", "cut", "large", "secret"] = ""  # why its hunks are not all there


class Comparison(NamedTuple):
    files: tuple[ChangedFile, ...] = ()  # the first MOST_FILES
    total: int = 0  # these three are of them all
    added: int = 0
    removed: int = 0
    is_partial: bool = False  # git could not compare everything


class Artifact(NamedTuple):
    path: bytes
    size: int


class PreviewIndex(NamedTuple):
    changes: Comparison = Comparison()
    staged: Comparison = Comparison()  # from HEAD, where the index has a version of its own
    since: str | None = None  # the commit that `changes` start from
    commits: tuple[CommitSummary, ...] = ()  # if the record does not have them all
    artifacts: tuple[Artifact, ...] = ()
    artifact_count: int = 0


class Preview(NamedTuple):
    listing: PreviewIndex
    patches: bytes = b""

    def packed(self) -> bytes:
        return zlib.compress(shapes.dumps(self.listing) + b"\n" + self.patches, 1, _GZIP)


def parse_preview(packed: bytes) -> Preview:
    try:
        plain = (reader := zlib.decompressobj(_GZIP)).decompress(packed, LARGEST_PREVIEW)
        index, _, patches = plain.partition(b"\n")
        if not reader.eof or len(index) > _LARGEST_INDEX:
            raise ValueError("it is too large, or cut short")
        return Preview(shapes.loads(PreviewIndex, index), patches)
    except (zlib.error, ValueError) as error:
        message = f"the preview cannot be read: {error}"
        raise Failure("bad_record", message, hint="see 'git teleport diff'") from None
