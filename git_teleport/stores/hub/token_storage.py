"""Where a hub's token is kept: the environment, the OS keyring, or a file if the user asked."""

import contextlib
import hashlib
import re
from pathlib import Path

from git_teleport import caller, disk, keychain
from git_teleport.errors import Failure

TOKEN_VARIABLE = "GIT_TELEPORT_TOKEN"


def find_token(url: str) -> str:
    if token := caller.environ().get(TOKEN_VARIABLE):
        return clean_token(token, TOKEN_VARIABLE)
    path = token_file(url)
    with contextlib.suppress(FileNotFoundError):
        return clean_token(path.read_text("utf-8-sig", "replace"), f"'{path}'")
    try:
        token = keychain.get(url)
    except keychain.NoKeyring as error:
        error.message = f"there is no token for {url}, and {error.message}"
        error.hint = _alternatives(url)
        raise
    if not token:
        raise Failure(
            "not_logged_in",
            f"you are not logged in to {url}",
            hint=f"run 'git teleport login {url}', or set {TOKEN_VARIABLE}",
        )
    return clean_token(token, "the keyring")


def clean_token(text: str, source: str) -> str:
    """Checked here because requests would quote a malformed header in its error."""
    token = text.removeprefix("\ufeff").strip()
    if not re.fullmatch(r"[!-~]{1,512}", token):
        raise Failure(
            "bad_token",
            f"{source} does not hold a token",
            hint="a token is one word that starts with gtp_; 'git teleport token create' makes one",
        )
    return token


def require_keyring(url: str) -> None:
    """Fail before the user is asked for a token that could not be kept."""
    try:
        keychain.get(url)
    except keychain.NoKeyring as error:
        error.hint = _alternatives(url)
        raise


def keep_in_keyring(url: str, token: str) -> None:
    try:
        keychain.put(url, token)
    except keychain.NoKeyring as error:
        error.hint = _alternatives(url)
        raise
    token_file(url).unlink(missing_ok=True)  # it would be found first


def keep_in_file(url: str, token: str) -> Path:
    disk.write_file(token_file(url), f"{token}\n".encode())
    return token_file(url)


def forget_token(url: str) -> bool:
    """False if none was kept."""
    in_file = token_file(url).exists()
    token_file(url).unlink(missing_ok=True)
    try:
        return keychain.delete(url) or in_file
    except keychain.NoKeyring as error:
        if in_file:
            return True
        error.hint = "if the token is in a keyring, unlock that and try again"
        raise


def token_file(url: str) -> Path:
    return disk.data_home() / "tokens" / hashlib.sha256(url.encode()).hexdigest()[:32]


def _alternatives(url: str) -> str:
    return (
        f"unlock the keyring, set {TOKEN_VARIABLE}, or keep the token in a private file "
        f"with 'git teleport login --plaintext {url}'"
    )
