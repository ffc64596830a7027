"""Encrypting schedules' variables, under a key that neither the database nor a backup has."""

import base64
import hashlib
import json
import secrets
from collections.abc import Mapping

from cryptography.fernet import Fernet, InvalidToken

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.hub.settings import Storage

_SHORTEST_KEY, _LONGEST_KEY = 32, 4096


class Vault:
    """The file is read at each use, so that putting it back needs no restart."""

    def __init__(self, place: Storage) -> None:
        self._file = place.schedule_key or place.directory / "schedule.key"
        # Processes that share a database may share no disk, and each would make another.
        self._may_make_key = not (place.schedule_key or place.database_url)

    def seal(self, variables: Mapping[str, str]) -> str:
        if self._may_make_key:
            with disk.locked(self._file.with_suffix(".lock")):
                if not self._file.exists():
                    disk.write_file(self._file, secrets.token_hex(32).encode() + b"\n")
        return self._cipher().encrypt(json.dumps(variables).encode()).decode()

    def open(self, stored: str | None) -> dict[str, str]:
        """A job's variables, which are sealed if they are a schedule's."""
        if not stored or stored.startswith("{"):
            return dict(json.loads(stored or "{}"))
        try:
            return dict(json.loads(self._cipher().decrypt(stored)))
        except InvalidToken:
            raise _no_key("the hub's key is not the one that encrypted the variables") from None

    def check(self) -> None:
        self._cipher()

    def _cipher(self) -> Fernet:
        try:
            with open(self._file, "rb") as file:
                secret = file.read(_LONGEST_KEY).strip()
        except OSError:
            raise _no_key("the hub has no key for schedules' variables") from None
        if len(secret) < _SHORTEST_KEY:
            raise _no_key(f"the hub's key for schedules has fewer than {_SHORTEST_KEY} bytes")
        return Fernet(base64.urlsafe_b64encode(hashlib.sha256(secret).digest()))


def _no_key(message: str) -> Failure:
    hint = (
        "its operator must give each of its processes the same 'git teleport serve --schedule-key'"
    )
    return Failure("schedule_key", message, hint=hint)
