"""The one line that sets a second machine up like the first.

    teleport1:SETTINGS:KEY:TOKEN:sum-CHECKSUM

The key and the token keep their own shapes, so that a secret check knows the line for what it is.
"""

import base64
import hashlib
import re
from typing import NamedTuple

from git_teleport import caller, shapes
from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.session.carry import names
from git_teleport.stores import choose
from git_teleport.stores.encryption import key_storage
from git_teleport.stores.encryption.key import Key
from git_teleport.stores.hub import token_storage
from git_teleport.stores.hub.address import hub_url

_START = re.compile(r"teleport(\d+):")
_LINE = re.compile(r"(teleport1:([\w=-]*):([\w-]*):([!-~]*?)):sum-([0-9a-f]{12})", re.A)
# What terminals, mail and chat put into a long line.
_WRAPPING = re.compile(r"\x1b\[20[01]~|\\\r?\n|^[> ]+|[\s\u00ad\u200b\ufeff]", re.M)


class _Settings(NamedTuple):
    store: str
    carry: tuple[str, ...] = ()


class Pairing(NamedTuple):
    """With no `store`, it was only a key that was pasted."""

    store: str | None
    key: Key | None = None
    token: str | None = None
    carry: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Pairing({self.store!r})"


def pairing_line(option: str | None) -> str:
    """For the machine's store, or if it has none, for this repository's."""
    machine = Config.of_machine()
    settings = machine if machine.get("teleport.store") else Config.read()
    location = choose.location_of(choose.chosen_location(option, settings))
    if location == choose.default_location():
        raise Failure(
            "no_shared_store",
            "the store is on this machine only",
            hint="choose a shared one with 'git teleport setup'",
        )
    key = token = ""
    if choose.is_encrypted(location, settings):
        key = key_storage.load_key(key_storage.key_file(settings)).line
    if choose.is_hub(location):
        token = token_storage.find_token(hub_url(location))
    if location.startswith(home := f"{caller.home()}/"):
        location = f"~/{location.removeprefix(home)}"
    document = shapes.dumps(_Settings(location, tuple(names.carried_names(machine))))
    body = f"teleport1:{base64.urlsafe_b64encode(document).decode()}:{key}:{token}"
    return f"{body}:sum-{_checksum(body)}"


def is_secret(text: str) -> bool:
    """Whether it should have been pasted where nobody sees it."""
    return bool(_START.match(text.strip("'\" ")) or "AGE-SECRET-KEY-" in text)


def parse_pairing(text: str) -> Pairing:
    """Wrapping and quotes are undone. Any other damage is a Failure, which quotes none of it."""
    joined = _WRAPPING.sub("", text)
    if not (start := _START.search(joined)):
        if "sum-" in joined or "AGE-SECRET-KEY-" not in joined.upper():
            raise _damaged("does not start with 'teleport1:'" if joined else "is empty")
        return Pairing(None, key_storage.parse_key(text.encode(errors="replace"), "that line"))
    if start[1] != "1":
        hint = "upgrade git-teleport here"
        raise Failure("unsupported_format", "a newer git-teleport wrote that line", hint=hint)
    match = _LINE.match(joined, start.start())
    if not match or match[5] != _checksum(match[1]):
        raise _damaged("is cut short or altered")
    try:
        settings = shapes.loads(_Settings, base64.urlsafe_b64decode(match[2]))
        key = Key(match[3]) if match[3] else None
    except ValueError:
        raise _damaged("is cut short or altered") from None
    return Pairing(settings.store, key, match[4] or None, settings.carry)


def key_in(text: str) -> Key:
    """Of a pairing line, or of what `key export` or age-keygen wrote."""
    key = parse_pairing(text).key if _START.search(text) else None
    return key or key_storage.parse_key(text.encode(errors="replace"), "that line")


def _checksum(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:12]


def _damaged(reason: str) -> Failure:
    return Failure(
        "bad_pairing",
        f"the pasted line {reason}, so nothing was changed",
        hint="copy all that 'git teleport setup --invite' prints on the other machine",
    )
