"""Where the key is kept: a file if one is named, otherwise the OS keyring."""

import shlex
from pathlib import Path

from git_teleport import caller, disk, keychain
from git_teleport.errors import Failure, Refusal
from git_teleport.repo.config import Config
from git_teleport.stores.encryption.key import Key

MAX_KEY_FILE_SIZE = 1 << 16
_KEYRING_ENTRY = "encryption-key"


def key_file(config: Config) -> Path | None:
    name = caller.environ().get("GIT_TELEPORT_KEY_FILE") or config.get("teleport.keyFile")
    return caller.path(name) if name else None


def describe(file: Path | None) -> str:
    return f"'{file}'" if file else "the OS keyring"


def parse_key(content: bytes, source: str) -> Key:
    try:
        return Key.parse(content.decode("utf-8-sig"))
    except ValueError as error:
        reason = "it is not UTF-8 text" if isinstance(error, UnicodeError) else error
        raise Failure(
            "bad_key",
            f"{source} does not hold a key: {reason}",
            hint="a key is the one line that 'git teleport key export' prints",
        ) from None


def find_key(file: Path | None) -> Key | None:
    if file:
        try:
            with open(file, "rb") as opened:
                return parse_key(opened.read(MAX_KEY_FILE_SIZE), describe(file))
        except FileNotFoundError:
            return None
    try:
        line = keychain.get(_KEYRING_ENTRY)
    except keychain.NoKeyring as error:
        raise _with_alternative(error) from None
    return parse_key(line.encode(), describe(file)) if line else None


def load_key(file: Path | None) -> Key:
    if key := find_key(file):
        return key
    raise Failure(
        "no_key",
        f"there is no encryption key in {describe(file)}",
        hint="'git teleport setup' takes yours from another machine, or makes a first one",
    )


def refuse_to_replace(present: Key | None, key: Key, file: Path | None) -> None:
    if present and present.line != key.line:
        where = f" --file {shlex.quote(str(file))}" if file else ""
        raise Refusal(
            "key_exists",
            f"{describe(file)} already holds the key {present.fingerprint}",
            hint="only that key opens what was sent with it; "
            f"save it with 'git teleport key export{where}', then replace it "
            f"with 'git teleport key import --force{where}' (or 'key create --force')",
        )


def save_key(key: Key, file: Path | None, *, replace: bool = False) -> None:
    with disk.locked(disk.data_home() / "key.lock"):
        present = None if replace else find_key(file)
        refuse_to_replace(present, key, file)
        if present:
            return
        if file:
            disk.write_file(file.resolve(), f"{key.line}\n".encode())
            return
        try:
            keychain.put(_KEYRING_ENTRY, key.line)
        except keychain.NoKeyring as error:
            raise _with_alternative(error) from None
        if not find_key(None):  # the null backend accepts everything and keeps nothing
            raise _with_alternative(keychain.NoKeyring("it does not keep what it is given"))


def _with_alternative(error: Failure) -> Failure:
    error.message = f"cannot reach the encryption key, since {error.message}"
    error.hint = (
        "keep the key in a file: 'git teleport key create --file PATH' (or 'key import'), "
        "and name it in teleport.keyFile or GIT_TELEPORT_KEY_FILE"
    )
    return error
