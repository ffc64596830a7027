"""A conversation as one file: a compressed tar, written and read as a stream.

It holds `manifest.json`, then the transcript, then its side files, all as regular files.
Memos are in the manifest, where a release that knows nothing of them passes over them.
"""

import contextlib
import io
import itertools
import re
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

from git_teleport import shapes
from git_teleport.agents import compression, jsonl
from git_teleport.agents.base import UUID, Portable
from git_teleport.agents.choose import BUILT_IN
from git_teleport.disk import CHUNK_SIZE
from git_teleport.errors import Failure
from git_teleport.units import GIB, MIB, format_size

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

VERSION = 1
MAX_SIZE = 2 * GIB
MAX_FILES = 10_000
_DIGEST = re.compile("[0-9a-f]{32}")
_MANIFEST = "manifest.json"
_MAX_NAME_SIZE, _MAX_COMPONENT_SIZE = 700, 255
_MAX_MANIFEST_SIZE = 64 * MIB
_HEADER_ALLOWANCE = 1 << 18
_DAMAGE: compression.Errors = (*compression.DAMAGE, tarfile.TarError, ValueError, RecursionError)


class Memo(NamedTuple):
    """A plan or a memory file."""

    name: str  # plans/NAME.md or memory/PATH.md
    content: bytes
    earlier: tuple[str, ...] = ()  # the digests of the versions that it continues, newest first


class Description(NamedTuple):
    version: int
    agent: str = ""
    conversation_id: str = ""
    memos: tuple[Memo, ...] = ()


class Member(NamedTuple):
    name: str
    size: int
    file: IO[bytes]  # good until the next member is asked for


class Contents(NamedTuple):
    agent: Portable
    conversation_id: str
    members: Iterator[Member]  # the transcript first
    memos: tuple[Memo, ...] = ()


def write(output: IO[bytes], contents: Contents, *, for_any_python: bool = False) -> None:
    agent, conversation_id, _, memos = contents
    manifest = shapes.dumps(
        Description(VERSION, agent.name, conversation_id, _checked_memos(memos))
    )
    with (
        compression.writer(output, for_any_python=for_any_python) as compressed,
        tarfile.TarFile(fileobj=compressed, mode="w", copybufsize=CHUNK_SIZE) as tar,
    ):
        _add(tar, Member(_MANIFEST, len(manifest), io.BytesIO(manifest)))
        for member in _checked(contents):
            _add(tar, member)


@contextlib.contextmanager
def reading(chunks: Iterable[bytes]) -> Iterator[Contents]:
    """Nothing in the archive is trusted. It is known to be whole only once `members` has ended."""
    try:
        with compression.reader(io.BufferedReader(_Joined(chunks))) as plain:
            members = _members(plain)
            first = next(members, None)
            if not first or first.name != _MANIFEST or first.size > _MAX_MANIFEST_SIZE:
                raise ValueError("it has no manifest")
            manifest = shapes.loads(Description, first.file.read())
            if manifest.version != VERSION or manifest.agent not in BUILT_IN:
                raise Failure(
                    "unsupported_format",
                    "the conversation has a format that this version does not know",
                    hint="upgrade git-teleport",
                )
            if not re.fullmatch(UUID, manifest.conversation_id):
                raise ValueError("it has a malformed id")
            contents = Contents(BUILT_IN[manifest.agent], manifest.conversation_id, members)
            yield contents._replace(
                members=_checked(contents), memos=_checked_memos(manifest.memos)
            )
    except _DAMAGE as error:
        raise damaged(error) from None


def history(contents: Contents) -> Iterator[jsonl.Record]:
    """The main conversation's records, oldest first."""
    records = jsonl.records(next(contents.members).file)
    first = next(records, {})
    if not contents.agent.continues_side_files(first):
        yield from itertools.chain([first], records)
        return
    with tempfile.TemporaryDirectory(prefix="git-teleport-") as scratch:
        paths: list[Path] = []
        for source in itertools.chain([records], (jsonl.records(m.file) for m in contents.members)):
            paths.append(Path(scratch, str(len(paths))))
            with open(paths[-1], "wb") as copy:
                copy.writelines(map(jsonl.encode, source))
        for path in reversed(paths):
            with open(path, "rb") as file:
                yield from jsonl.records(file)


def damaged(reason: object) -> Failure:
    return Failure(
        "bad_transcript",
        f"the conversation cannot be carried: {reason}",
        hint="send the work again, or move it without its conversation",
    )


def _add(tar: tarfile.TarFile, member: Member) -> None:
    header = tarfile.TarInfo(member.name)
    header.size, header.mode = member.size, 0o600
    tar.addfile(header, member.file)


def _checked(contents: Contents) -> Iterator[Member]:
    """Both ends apply the same rules, so what cannot arrive is not sent."""
    files: set[str] = set()
    folders: set[str] = set()
    size = 0
    for member in contents.members:
        name = member.name
        allowed = contents.agent.allows(name, contents.conversation_id, main=not files)
        if not allowed or not _is_plain(name):
            raise damaged(f"'{name[:200]}' is not a file of {contents.agent.title}'s")
        parents = {name[: slash.start()] for slash in re.finditer("/", name)}
        if name in files or name in folders or parents & files:
            raise damaged(f"two of its files collide at '{name}'")
        files.add(name)
        folders |= parents
        size += member.size
        if size > MAX_SIZE or len(files) > MAX_FILES:
            raise Failure(
                "too_large",
                f"the conversation has more than {format_size(MAX_SIZE)} or {MAX_FILES:,} files",
                hint="move the work without its conversation",
            )
        yield member
    if not files:
        raise damaged("it has no transcript")


def is_memo_name(name: str) -> bool:
    return bool(re.fullmatch(r"(plans|memory)(/[^./][^/]*)+\.md", name)) and _is_plain(name)


def _checked_memos(memos: tuple[Memo, ...]) -> tuple[Memo, ...]:
    names = {memo.name for memo in memos}
    for name, _, earlier in memos:
        parents = {name[: slash.start()] for slash in re.finditer("/", name)}
        if not is_memo_name(name) or parents & names or not all(map(_DIGEST.fullmatch, earlier)):
            raise damaged(f"'{name[:200]}' is no plan or memory file")
    if len(names) < len(memos) or len(memos) > MAX_FILES:
        raise damaged("it has too many plan and memory files, or one of them twice")
    return memos


def _is_plain(name: str) -> bool:
    encoded = name.encode(errors="replace")
    return (
        name.isprintable()
        and len(encoded) <= _MAX_NAME_SIZE
        and all(
            part not in (b"", b".", b"..") and len(part) <= _MAX_COMPONENT_SIZE
            for part in encoded.split(b"/")
        )
    )


def _members(plain: io.BufferedIOBase) -> Iterator[Member]:
    rationed = _Rationed(plain)
    with tarfile.open(fileobj=rationed, mode="r|", bufsize=1 << 16) as tar:
        for header in tar:
            is_regular = header.type == tarfile.REGTYPE and header.sparse is None
            if not (file := is_regular and header.size >= 0 and tar.extractfile(header)):
                raise ValueError(f"'{header.name[:200]}' is not a regular file")
            rationed.limit = header.offset_data + header.size + _HEADER_ALLOWANCE
            yield Member(header.name, header.size, file)
    while rationed.read(1 << 16):  # the compression's checksum, and the store's, come last
        pass


class _Rationed(io.RawIOBase):
    """tarfile would read an extended header into memory, however large it claimed to be."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file = file
        self.limit = _HEADER_ALLOWANCE

    def read(self, size: int = -1) -> bytes:
        if self._file.tell() > self.limit:
            raise ValueError("it has a header that is too large")
        return self._file.read(size)


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._current = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if not (size := self._current.readinto(buffer)):
            self._current = io.BytesIO(next(self._chunks, b""))
            size = self._current.readinto(buffer)
        return size
