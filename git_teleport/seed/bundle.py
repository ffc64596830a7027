"""A bundle's header, as gitformat-bundle(5) defines it, and the stream that follows."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from git_teleport.errors import BadSeed
from git_teleport.repo import seed_refs
from git_teleport.repo.pack_format import BLOB, PACK_HEADER_SIZE
from git_teleport.repo.refnames import is_valid_ref
from git_teleport.seed import manifest
from git_teleport.seed.limits import MAX_HEADER_SIZE, MAX_MANIFEST_SIZE

_SIGNATURES = (b"# v2 git bundle\n", b"# v3 git bundle\n")
_OID_LENGTHS = {"sha1": 40, "sha256": 64}


class Header(NamedTuple):
    object_format: str
    prerequisites: tuple[str, ...]
    refs: dict[str, str]

    @property
    def oid_length(self) -> int:
        return _OID_LENGTHS[self.object_format]

    def to_bytes(self) -> bytes:
        start = _SIGNATURES[0]
        if self.object_format != "sha1":
            start = _SIGNATURES[1] + f"@object-format={self.object_format}\n".encode()
        entries = [f"-{oid} \n" for oid in self.prerequisites]
        entries += (f"{oid} {name}\n" for name, oid in self.refs.items())
        return start + os.fsencode("".join(entries)) + b"\n"

    def digest(self) -> str:
        """Of everything but the meta ref, whose commit holds this digest."""
        refs = {name: oid for name, oid in sorted(self.refs.items()) if name != seed_refs.META}
        ordered = Header(self.object_format, tuple(sorted(self.prerequisites)), refs)
        return hashlib.sha256(ordered.to_bytes()).hexdigest()


def check_header(header: Header, described: manifest.Manifest) -> None:
    if header.digest() != described.header_digest:
        raise BadSeed("the seed's header was altered")


def parse_header(text: bytes) -> Header:
    """`text` runs up to the blank line that ends the header."""
    signature, *entries = os.fsdecode(text).split("\n")
    object_format, prerequisites, refs = "sha1", [], {}
    while entries and entries[0].startswith("@") and "v3" in signature:
        capability = entries.pop(0)
        object_format = capability.removeprefix("@object-format=")
        if object_format not in _OID_LENGTHS:
            raise BadSeed(
                f"the bundle needs '{capability[:80]}', which is not supported",
                hint="make it again with 'git seed create'",
            )
    shape = re.compile(rf"(-?)([0-9a-f]{{{_OID_LENGTHS[object_format]}}})(?: (.*))?", re.S)
    for entry in entries:
        match = shape.fullmatch(entry)
        if match and match[1]:
            prerequisites.append(match[2])
            continue
        name = match[3] or "" if match else ""
        # `git bundle --all` also lists other work trees' HEADs.
        is_head = re.fullmatch(r"(main-worktree/|worktrees/[^/]+/)?[A-Z_]*HEAD", name)
        if not match or name in refs or not (is_head or is_valid_ref(name)):
            raise BadSeed(f"the bundle's header has the unacceptable line '{entry[:200]}'")
        refs[name] = match[2]
    if not refs:
        raise BadSeed("the bundle names no refs")
    return Header(object_format, tuple(prerequisites), refs)


class Bundle:
    """A bundle as it streams in. Only the header is read at first."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._buffer = bytearray()
        self.size = 0  # so far
        self._fill(len(_SIGNATURES[0]))
        if not self._buffer.startswith(_SIGNATURES):
            crlf = self._buffer.startswith(tuple(each[:-1] + b"\r" for each in _SIGNATURES))
            raise BadSeed(
                "the seed's line ends were converted"
                if crlf
                else "this is not a seed or a git bundle",
                hint="copy it again as a binary file"
                if crlf
                else "make one with 'git seed create'",
            )
        searched = 0
        while (end := self._buffer.find(b"\n\n", searched, MAX_HEADER_SIZE)) < 0:
            searched = len(self._buffer) - 1
            if searched >= MAX_HEADER_SIZE:
                raise BadSeed("the bundle's header is larger than 16 MiB")
            if not self._fill(len(self._buffer) + 1):
                raise BadSeed("the seed is cut short")
        self.header = parse_header(bytes(self._buffer[:end]))
        del self._buffer[: end + 2]

    def leading_manifest(self) -> manifest.Manifest | None:
        """We write the manifest first, so that it can be read without unpacking anything."""
        position = PACK_HEADER_SIZE
        if seed_refs.META not in self.header.refs or not self._fill(position + 16):
            return None
        if self._buffer[position] >> 4 & 7 != BLOB:
            return None
        while self._buffer[position] & 0x80 and position < PACK_HEADER_SIZE + 10:
            position += 1
        position += 1
        inflater, document = zlib.decompressobj(), bytearray()
        while not inflater.eof:
            if position > MAX_MANIFEST_SIZE or not self._fill(position + 1):
                return None
            try:
                room = MAX_MANIFEST_SIZE + 1 - len(document)
                document += inflater.decompress(self._buffer[position:], room)
            except zlib.error:
                return None
            if len(document) > MAX_MANIFEST_SIZE:
                return None
            position = len(self._buffer)
        if not document.startswith(b"{") or b'"header_digest":' not in document:
            return None
        return manifest.parse_manifest(bytes(document), self.header.oid_length)

    def pack(self) -> Iterator[bytes]:
        """What has not been read yet."""
        start, self._buffer = bytes(self._buffer), bytearray()
        if start:
            yield start
        for chunk in self._chunks:
            self.size += len(chunk)
            yield chunk

    def _fill(self, length: int) -> bool:
        while len(self._buffer) < length:
            if (chunk := next(self._chunks, None)) is None:
                return False
            self._buffer += chunk
            self.size += len(chunk)
        return True
