"""A throwaway bare repository that carries refs to and from the remote.

Each of our refs is a commit whose tree is a numbered list of pieces: 0, 1, 2... A fresh
repository for each errand needs no locks, cannot go stale, and has none of the user's hooks.
"""

import contextlib
import hashlib
import itertools
import os
import random
import re
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport.errors import Failure
from git_teleport.repo import urls
from git_teleport.repo.commits import Person, format_commit
from git_teleport.repo.git import Git, GitFailed, scratch_file
from git_teleport.repo.pack_format import object_header, object_id
from git_teleport.repo.reader import ObjectReader
from git_teleport.stores.encryption import spool
from git_teleport.stores.remote.metering import UNMETERED, Meter, is_chatter
from git_teleport.stores.remote.route import REMOTE, Direction, Route
from git_teleport.units import KIB, MIB

# Far below any forge's limit. A server keeps a push of 100 objects or more as the pack that it
# came in; otherwise it compresses each, and searches them for deltas on every fetch.
PIECE_SIZE = 128 * KIB
LARGEST_OBJECT = 16 * MIB
ABSENT = ""
_ATTEMPTS = 6
NOBODY = Person("git-teleport", "git-teleport@invalid")
SHOW_REFS = "leave refs/teleport/ out of its hideRefs"
_COMMIT_TIME = 946684800
_OTHER_HASH = re.compile("mismatched algorithms|support this repository's hash algorithm")
_CONTENDED = re.compile(r"\.lock': File exists|cannot lock ref|incorrect old value")


class RefUpdate(NamedTuple):
    ref: str
    oid: str  # ABSENT deletes
    expected: str | None = None  # what it must be now, if that matters


class OtherHash(Exception):
    """The remote names objects with the other hash function."""


class Stale(Exception):
    """A ref was not as expected, so nothing was pushed."""


class Rejected(Failure):
    pass


def advice(wish: str) -> str:
    other = "'git teleport setup --local --store remote:HOST:PATH'"
    return f"have it {wish}; or use any bare repository: {other}"


def tree_of(blobs: Iterable[str]) -> bytes:
    entries = sorted((str(number), blob) for number, blob in enumerate(blobs))
    return b"".join(f"100644 {name}\0".encode() + bytes.fromhex(blob) for name, blob in entries)


@contextlib.contextmanager
def transit(route: Route, algorithm: str, author: Person) -> Iterator["Transit"]:
    with spool.folder() as folder:
        private = Transit(folder, route, algorithm, author)
        with contextlib.closing(private):
            yield private


class Transit:
    """Writes its few objects itself: starting git or importing libgit2 would take longer."""

    def __init__(self, path: Path, route: Route, algorithm: str, author: Person) -> None:
        self.algorithm = algorithm
        self._path = path
        self._route = route
        self._author = author
        self._reader = ObjectReader(route.git.with_environment(GIT_DIR=str(path)))
        self.has_written = False
        (path / "objects").mkdir()
        (path / "refs").mkdir()
        (path / "HEAD").write_text("ref: refs/heads/none\n")
        (path / "config").write_text(
            "[core]\nrepositoryFormatVersion = 1\nbare = true\n"
            f"[extensions]\nobjectFormat = {algorithm}\n"
        )

    def close(self) -> None:
        self._reader.close()

    def write(self, pieces: Iterable[bytes], parent: str = ABSENT) -> str:
        tree = tree_of(self._write_object("blob", piece) for piece in pieces)
        return self.write_commit(self._write_object("tree", tree), parent)

    def write_commit(self, tree: str, parent: str = ABSENT) -> str:
        """The same tree and author always give the same commit."""
        self.has_written = True
        parents = [parent] if parent else []
        commit = format_commit(tree, parents, "git-teleport\n", _COMMIT_TIME, self._author)
        return self._write_object("commit", commit)

    def read(self, commit: str) -> Iterator[bytes]:
        """The pieces of a fetched commit, up to the first that is missing or too large."""
        entry = rb"(?s)100644 (\d{1,9})\0(.{%d})" % hashlib.new(self.algorithm).digest_size
        entries = re.findall(entry, self._reader.read(f"{commit}^{{tree}}", LARGEST_OBJECT) or b"")
        for _, blob in sorted((int(number), blob) for number, blob in entries):
            if (piece := self._reader.read(blob.hex(), LARGEST_OBJECT)) is None:
                return
            yield piece

    def names(self, pattern: str) -> list[str]:
        """The remote's refs that match, with nothing downloaded."""
        with self._reaching():
            listing = self._git("fetch").text("ls-remote", "--refs", REMOTE, pattern)
        return [line.partition("\t")[2] for line in listing.split("\n") if line]

    def fetch(self, *patterns: str, meter: Meter = UNMETERED) -> Mapping[str, str]:
        """The refs that match, and their commits.

        Each pattern has one `*`, and may match none. One that starts with `^` excludes.
        """
        refspecs = [each if each.startswith("^") else f"+{each}:{each}" for each in patterns]
        for attempt in range(1, _ATTEMPTS + 1):
            with self._reaching():
                try:
                    git = self._git("fetch")
                    process = git.start("fetch", meter.option, "--no-tags", REMOTE, *refspecs)
                    with meter.following(process):
                        process.output()
                    break
                except GitFailed as error:
                    if error.status == 1 and not error.stderr:  # the remote is empty
                        return {}
                    # Over http, a ref can go between being listed and being asked for.
                    if "not our ref" not in error.stderr or attempt == _ATTEMPTS:
                        raise
        fetched = os.fsdecode((self._path / "FETCH_HEAD").read_bytes())
        return {ref: oid for oid, ref in re.findall(r"(?m)^(\w+)\t.*?\t'(\S+)' of ", fetched)}

    def push(self, updates: Sequence[RefUpdate], meter: Meter = UNMETERED, last: int = 1) -> None:
        """Make every update, or at any rate none of the `last` few without the others."""
        if not updates:
            return
        with self._reaching():
            try:
                self._push(updates, meter, "--atomic")
            except GitFailed as error:
                if "does not support --atomic" not in error.stderr:
                    raise
                for batch in filter(None, (updates[:-last], updates[-last:])):
                    self._push(batch, meter)

    def _push(self, updates: Sequence[RefUpdate], meter: Meter, *options: str) -> None:
        arguments = ["--porcelain", "--no-verify", "--no-thin", meter.option, *options, REMOTE]
        for ref, oid, expected in updates:
            if expected is None:
                arguments.append(f"+{oid}:{ref}")
            else:
                arguments += [f"--force-with-lease={ref}:{expected}", f"{oid}:{ref}"]
        for attempt in range(1, _ATTEMPTS + 1):
            with scratch_file() as report:
                try:
                    process = self._git("push").start("push", *arguments, stdout=report)
                    with meter.following(process):
                        process.output()
                    return
                except GitFailed as error:
                    report.seek(0)
                    verdicts = report.read().decode(errors="replace")
                    if "(stale info)" in verdicts:
                        raise Stale from None
                    if attempt == _ATTEMPTS or not _CONTENDED.search(error.stderr + verdicts):
                        reasons = re.findall(r"\[remote rejected\] \((.*)\)", verdicts)
                        if not reasons:
                            raise
                        raise self._rejected(error, reasons, updates) from None
            time.sleep(random.uniform(0, 0.05 * 2**attempt))

    def _git(self, direction: Direction) -> Git:
        return self._route.connected(direction).with_environment(GIT_DIR=str(self._path))

    def _write_object(self, kind: str, content: bytes) -> str:
        oid = object_id(self.algorithm, kind, content)
        path = self._path / "objects" / oid[:2] / oid[2:]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(object_header(kind, content) + content, 0))
        return oid

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except GitFailed as error:
            if _OTHER_HASH.search(error.stderr):
                raise OtherHash from None
            if error.code == "disk_full":
                raise
            raise Failure(
                "remote_failed",
                f"cannot use the remote '{self._route.name}'",
                hint="check that you can fetch from it and push to it with git; "
                "if you may not, choose another store with 'git teleport setup --local'",
                details=self._shown(error.details),
            ) from error

    def _rejected(
        self, error: GitFailed, reasons: list[str], updates: Sequence[RefUpdate]
    ) -> Rejected:
        said = [line.strip() for line in error.details if line.startswith("remote:")]
        if any("hidden ref" in reason for reason in reasons):
            wish = SHOW_REFS
        elif not any(update.oid for update in updates):
            wish = "let you delete those refs"
        elif any(update.expected for update in updates):
            wish = "let you fast-forward or delete those refs"
        else:
            wish = "allow those refs, and unsigned commits whose author is your user.email"
        return Rejected(
            "remote_rejected",
            f"the remote '{self._route.name}' does not accept this push to refs/teleport/",
            hint=advice(wish),
            details=self._shown(dict.fromkeys(said + reasons)),
        )

    def _shown(self, lines: Iterable[str]) -> Iterator[str]:
        for line in itertools.filterfalse(is_chatter, lines):
            for url in self._route.urls:
                line = line.replace(url, urls.without_credentials(url))
            yield re.sub(r"\w+://[^\s']+", lambda url: urls.without_credentials(url[0]), line)
