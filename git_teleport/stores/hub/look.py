"""What one command has read from a hub, and the files that it is about to."""

import base64
import contextlib
import functools
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from git_teleport.background import Background, Promised
from git_teleport.model.session import Session
from git_teleport.shapes import Json
from git_teleport.stores.hub import transfer
from git_teleport.stores.hub.connection import Connection
from git_teleport.units import KIB

T = TypeVar("T")
AT_ONCE = 6
_SMALL, _MOST_FILES = 256 * KIB, 200  # they wait in memory


class HubLook:
    def __init__(self, hub: Connection) -> None:
        self._hub, self._background = hub, Background(AT_ONCE)
        self._listings: dict[str, Any] = {}
        self._files: dict[str, Promised[bytes | None]] = {}
        self._enclosed: dict[str, bytes] = {}
        self.sessions: dict[str, Session] = {}

    def listing(self, reply: type[T], path: str, query: Json) -> T:
        if (name := f"{path} {query}") not in self._listings:
            self._listings[name] = self._hub.call(reply, "GET", path, params=query)
        answer: T = self._listings[name]
        return answer

    def keep(self, enclosed: Mapping[str, str]) -> None:
        """Files that came with a listing, in base64."""
        with contextlib.suppress(ValueError):
            self._enclosed |= {name: base64.b64decode(text) for name, text in enclosed.items()}

    def expect(self, session_ids: Iterable[str]) -> None:
        """A base is wanted only by a checkout that lacks its history."""
        wanted = dict.fromkeys(
            file_id
            for session in filter(None, map(self.sessions.get, session_ids))
            for file_id in session.file_ids
            if file_id not in (*session.session_context.base_file_ids, *self._enclosed)
        )
        for file_id in itertools.islice(wanted, _MOST_FILES):
            download = functools.partial(transfer.download_if_small, self._hub, file_id, _SMALL)
            self._files[file_id] = self._background.start(download)

    def file(self, file_id: str) -> bytes | None:
        coming = self._files.get(file_id)
        return coming.result() if coming else self._enclosed.get(file_id)

    def forget(self) -> None:
        """We have changed the store. Files never change."""
        self._listings, self.sessions = {}, {}

    def close(self) -> None:
        self._background.close()
