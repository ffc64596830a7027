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
    hint = "'git teleport setup' takes yours from another machine, or makes a first one"
    try:
        if key := find_key(file):
            return key
    except keychain.NoKeyring as error:  # making one in a file would part the user's machines
        other = "name a file that has it in teleport.keyFile or GIT_TELEPORT_KEY_FILE"
        error.hint = f"{'unlock it' if error.may_be_locked else hint}; or {other}"
        raise
    raise Failure("no_key", f"there is no encryption key in {describe(file)}", hint=hint)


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


def retire_key(key: Key, file: Path | None) -> None:
    """Keep a copy beside it, named by its fingerprint."""
    if file:
        save_key(key, file.with_name(f"{file.name}-{key.fingerprint}"))
    else:
        keychain.put(f"{_KEYRING_ENTRY}-{key.fingerprint}", key.line)
    note_tried(key)


def is_untried(key: Key) -> bool:
    """`setup` made it with no store to look in for an earlier one, and it has not been used."""
    return _untried_mark(key).exists()


def note_untried(key: Key) -> None:
    disk.write_file(_untried_mark(key), b"")


def note_tried(key: Key) -> None:
    if is_untried(key):
        _untried_mark(key).unlink(missing_ok=True)


def _untried_mark(key: Key) -> Path:
    return disk.data_home() / f"untried-{key.fingerprint}"


def _with_alternative(error: Failure) -> Failure:
    error.message = f"cannot reach the encryption key, since {error.message}"
    error.hint = (
        "keep the key in a file: 'git teleport key create --file PATH' (or 'key import'), "
        "and name it in teleport.keyFile or GIT_TELEPORT_KEY_FILE"
    )
    return error
