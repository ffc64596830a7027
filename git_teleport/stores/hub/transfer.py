"""Moving a file's bytes to and from a hub, picking up where a broken connection left off."""

import contextlib
import os
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import BinaryIO

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.model.session import StoredFile
from git_teleport.progress import Progress
from git_teleport.stores import base
from git_teleport.stores.hub import wire
from git_teleport.stores.hub.connection import Connection
from git_teleport.stores.hub.retry import Backoff, Transient
from git_teleport.units import KIB, MIB

PART_SIZE = 32 * MIB
# This much fits in the packets that would only have asked whether the hub has the file.
SENT_UNASKED = 14 * KIB
_RECEIVED_AT_ONCE = 64 * KIB  # a broken read loses what it had gathered
_SLOWEST_CHECK = 20 * MIB  # bytes a second at which a hub reads an upload back to check it


def upload(hub: Connection, path: Path, draft_id: str | None, progress: Progress) -> StoredFile:
    """An upload is named by its digest, so a later command continues it too."""
    size, address = path.stat().st_size, f"/v1/uploads/{base.file_digest(path)}"
    query = {"size": size, "draft_id": draft_id, "filename": os.fsencode(path.name)}
    backoff = Backoff(hub.policy)
    offset = furthest = sent = 0
    length = size if size <= SENT_UNASKED else 0  # sending nothing asks what the hub has
    with open(path, "rb") as file:
        while True:
            try:
                state = hub.call_once(
                    wire.Upload,
                    "PUT",
                    address,
                    params=query | {"offset": offset},
                    data=_Part(file, offset, length, size, progress) if length else b"",
                    timeout=hub.timeout + (size / _SLOWEST_CHECK if offset + length == size else 0),
                )
            except Transient as failure:
                backoff.wait(failure)
                sent, length = sent + length, length if size <= SENT_UNASKED else 0
                continue
            if state.file:
                progress("Sending", size, size)
                sent += 0 if state.already_stored else length
                return StoredFile(state.file.id, size, min(sent, size))
            if state.received > furthest:
                backoff.made_progress()
            elif length:
                backoff.wait(Transient("hub_unavailable", f"{hub.url} kept none of the upload"))
            sent, offset, furthest = sent + length, state.received, max(furthest, state.received)
            length = min(PART_SIZE, size - offset)


class _Part:
    """A request body of known length that is read from the file as it is sent."""

    def __init__(
        self, file: BinaryIO, offset: int, length: int, total: int, progress: Progress
    ) -> None:
        self._file, self._total, self._progress = file, total, progress
        self._start, self._end = offset, offset + length

    def __len__(self) -> int:
        return self._end - self._start

    def __iter__(self) -> Iterator[bytes]:
        position = self._file.seek(self._start)
        while position < self._end:
            chunk = self._file.read(min(disk.CHUNK_SIZE // 4, self._end - position))
            if not chunk:
                message = f"'{self._file.name}' changed while it was being sent"
                raise Failure("file_changed", message, hint="send it again")
            yield chunk
            position += len(chunk)
            self._progress("Sending", position, self._total)


def download(hub: Connection, file_id: str, progress: Progress) -> Iterator[bytes]:
    source = _Download(hub, file_id)
    chunks = source.chunks()
    next(chunks)
    reported = base.reported(chunks, progress, "Receiving", source.size)
    yield from base.checked(reported, source.sha256, file_id)


def download_if_small(hub: Connection, file_id: str, largest: int) -> bytes | None:
    """One attempt, for a file that may not be needed after all."""
    source = _Download(hub, file_id)
    with contextlib.suppress(Failure), contextlib.closing(source.rest()) as chunks:
        next(chunks)
        if source.size and source.size <= largest:
            return b"".join(base.checked(chunks, source.sha256, file_id))
    return None


class _Download:
    def __init__(self, hub: Connection, file_id: str) -> None:
        self._hub, self._path = hub, f"/v1/files/{file_id}/content"
        self._received = 0
        self.sha256 = ""
        self.size: int | None = None

    def chunks(self) -> Iterator[bytes]:
        """The first is empty, and comes once `sha256` and `size` are known."""
        backoff = Backoff(self._hub.policy)
        while True:
            try:
                for chunk in self.rest():
                    if chunk:
                        backoff.made_progress()
                    yield chunk
                return
            except Transient as failure:
                if self._received == self.size:
                    return
                backoff.wait(failure)

    def rest(self) -> Generator[bytes, None, None]:
        headers = {"Accept-Encoding": "identity"}
        if self._received:
            headers["Range"] = f"bytes={self._received}-"
        with self._hub.exchange("GET", self._path, headers=headers) as response:
            if not self.sha256:
                if wire.DIGEST_HEADER not in response.headers:
                    raise self._hub.not_a_hub("it gave no checksum")
                self.sha256 = response.headers[wire.DIGEST_HEADER]
                self.size = int(response.headers.get("Content-Length", 0)) or None
                yield b""
            repeated = 0 if response.status_code == 206 else self._received  # Range was ignored
            for chunk in response.iter_content(_RECEIVED_AT_ONCE):
                fresh, repeated = chunk[repeated:], max(0, repeated - len(chunk))
                if fresh:
                    self._received += len(fresh)
                    yield fresh
        if self.size and self._received < self.size:
            raise Transient("hub_unreachable", f"the download from {self._hub.url} broke off")
