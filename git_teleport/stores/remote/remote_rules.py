"""What a remote has shown of its rules. Forgetting it costs only a connection or two."""

import contextlib
import hashlib
import os
from collections.abc import Sequence

from git_teleport import disk


class RemoteRules:
    def __init__(self, urls: Sequence[str]) -> None:
        name = hashlib.sha256(os.fsencode("\0".join(urls))).hexdigest()[:32]
        self._folder = disk.cache_home() / "remotes" / name

    @property
    def wants_author(self) -> bool:
        """It refused commits that name nobody, and took them under the user's own name."""
        return (self._folder / "wants-author").exists()

    def note_wants_author(self) -> None:
        self._note("wants-author")

    @property
    def shows_refs(self) -> bool:
        """It gave back a ref that we pushed, within the last day."""
        path = self._folder / "shows-refs"
        return path.exists() and not disk.is_abandoned(path)

    def note_shows_refs(self) -> None:
        self._note("shows-refs")

    def doubt_shows_refs(self) -> None:
        with contextlib.suppress(OSError):
            (self._folder / "shows-refs").unlink()

    @property
    def is_own(self) -> bool:
        """See ownership.py."""
        return (self._folder / "is-own").exists()

    def note_is_own(self) -> None:
        self._note("is-own")

    def _note(self, name: str) -> None:
        with contextlib.suppress(OSError):
            disk.write_file(self._folder / name, b"", durable=False)
