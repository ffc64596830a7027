"""The names of our refs. Below refs/teleport/v1/FINGERPRINT/, each key has:

    sessions/ID                the record; creating it publishes the session
    events/ID                  a piece for each batch of events
    small/FILE/TIME-HOLDER     a hold: that session, or an upload, needs the file
    large/FILE/TIME-HOLDER     the same, for a file that is fetched only when it is read

A file lasts as long as any hold on it, so git's own reachability does the counting, and two
senders never write the same ref. Handovers have the word `shared` in place of a fingerprint.
"""

import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from git_teleport.repo.pack_format import object_id
from git_teleport.stores import base
from git_teleport.stores.remote import transit
from git_teleport.units import KIB

ROOT = "refs/teleport/v1"
UPLOAD, SHARED = "upload", "shared"
SMALL = 256 * KIB  # takes less time to fetch than another connection would
_FILE = r"(?P<tree>[0-9a-f]{40})(?P<size>0|[1-9][0-9]{0,15})"
_HOLD = re.compile(rf"(small|large)/{_FILE}/(?P<made>[0-9]{{1,12}})-(?P<holder>[a-z0-9]+)")
_RECORD = re.compile(rf"{ROOT}/(?P<key>[0-9a-f]{{16}}|{SHARED})/sessions/(?P<id>[a-z0-9]{{8}})")


class TreeFile(NamedTuple):
    """Named by its tree in SHA-1, so that a hold can be pushed by someone who lacks the file."""

    tree: str
    size: int

    @property
    def id(self) -> str:
        return f"file_{self.tree}{self.size}"

    @classmethod
    def named(cls, file_id: str) -> "TreeFile":
        if match := re.fullmatch(f"file_{_FILE}", file_id):
            return cls(match["tree"], int(match["size"]))
        raise base.no_such_file(file_id)

    @classmethod
    def at(cls, path: Path) -> "TreeFile":
        tree = transit.tree_of(object_id("sha1", "blob", piece) for piece in pieces(path))
        return cls(object_id("sha1", "tree", tree), path.stat().st_size)


class Hold(NamedTuple):
    ref: str
    file: TreeFile
    made: int
    holder: str


class Layout:
    def __init__(self, fingerprint: str) -> None:
        self.fingerprint = fingerprint
        self.prefix = f"{ROOT}/{fingerprint}/"
        self.small_holds = f"{self.prefix}small/*"

    def record(self, session_id: str) -> str:
        return f"{self.prefix}sessions/{session_id}"

    def events(self, session_id: str) -> str:
        return f"{self.prefix}events/{session_id}"

    def new_hold(self, file: TreeFile, holder: str) -> str:
        return self.holds_on(file).replace("*", f"{int(time.time())}-{holder}")

    def holds_on(self, file: TreeFile) -> str:
        return f"{self.prefix}{'small' if file.size <= SMALL else 'large'}/{file.tree}{file.size}/*"

    def small_holds_of(self, holder: str) -> str:
        return f"{self.small_holds}-{holder}"

    def holds(self, refs: Iterable[str]) -> Iterator[Hold]:
        for ref in refs:
            if match := _HOLD.fullmatch(ref.removeprefix(self.prefix)):
                file = TreeFile(match["tree"], int(match["size"]))
                yield Hold(ref, file, int(match["made"]), match["holder"])


def keys_by_session(refs: Iterable[str]) -> dict[str, str]:
    """The sessions whose records are among `refs`, and the fingerprint that each is under."""
    return {match["id"]: match["key"] for match in map(_RECORD.fullmatch, refs) if match}


def pieces(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while piece := file.read(transit.PIECE_SIZE):
            yield piece
