"""Joining segments into one pack."""

import hashlib
import itertools
import queue
import threading
from collections.abc import Iterator, Sequence

from git_teleport.repo.pack_format import PACK_HEADER_SIZE, pack_header
from git_teleport.seed.pack.encoding import Segment


def pack_size(segments: Sequence[Segment], object_format: str) -> int:
    checksum_size = hashlib.new(object_format).digest_size
    return PACK_HEADER_SIZE + sum(segment.size for segment in segments) + checksum_size


def pack_chunks(segments: Sequence[Segment], object_format: str) -> Iterator[bytes]:
    """The pack's bytes. A second thread computes the checksum while the caller writes."""
    header = pack_header(sum(segment.entries for segment in segments))
    checksum = hashlib.new(object_format)
    unhashed: queue.Queue[bytes | None] = queue.Queue(8)

    def hash_chunks() -> None:
        while (chunk := unhashed.get()) is not None:
            checksum.update(chunk)

    hasher = threading.Thread(target=hash_chunks, daemon=True)
    hasher.start()
    try:
        for chunk in itertools.chain([header], *(segment.chunks() for segment in segments)):
            unhashed.put(chunk)
            yield chunk
    finally:
        unhashed.put(None)
    hasher.join()
    yield checksum.digest()
