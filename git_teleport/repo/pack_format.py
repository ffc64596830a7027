"""How git names objects, and lays them out in a pack. See gitformat-pack(5)."""

import hashlib
import struct
import zlib

PACK_HEADER_SIZE = 12
BLOB, OFFSET_DELTA, REF_DELTA = 3, 6, 7
_KINDS = {"commit": 1, "tree": 2, "blob": BLOB, "tag": 4}


def object_header(kind: str, content: bytes) -> bytes:
    return f"{kind} {len(content)}\0".encode()


def object_id(object_format: str, kind: str, content: bytes) -> str:
    digest = hashlib.new(object_format, object_header(kind, content))
    digest.update(content)
    return digest.hexdigest()


def pack_header(entries: int) -> bytes:
    return struct.pack(">4sLL", b"PACK", 2, entries)


def entry_header(kind: int, size: int) -> bytes:
    header, size = [kind << 4 | size & 15], size >> 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header)


def whole_entry(kind: str, content: bytes, level: int = zlib.Z_DEFAULT_COMPRESSION) -> bytes:
    return entry_header(_KINDS[kind], len(content)) + zlib.compress(content, level)
