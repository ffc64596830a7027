"""Secrets in the OS keyring. A locked keyring can hang, so every call has a deadline."""

import threading
from collections.abc import Callable
from types import ModuleType
from typing import TypeVar

from git_teleport.errors import Failure

T = TypeVar("T")
SERVICE = "git-teleport"
DEADLINE = 5.0


class NoKeyring(Failure):
    """Callers set `hint` to the alternatives that suit their secret."""

    def __init__(self, reason: str) -> None:
        super().__init__("no_keyring", f"the OS keyring cannot be used: {reason}")


def get(name: str) -> str | None:
    secret: str | None = _call(lambda keyring: keyring.get_password(SERVICE, name))
    return secret


def put(name: str, secret: str) -> None:
    _call(lambda keyring: keyring.set_password(SERVICE, name, secret))


def delete(name: str) -> bool:
    """False if there was nothing to delete."""
    if get(name) is None:
        return False
    _call(lambda keyring: keyring.delete_password(SERVICE, name))
    return True


def _call(action: Callable[[ModuleType], T]) -> T:
    import keyring
    from keyring.errors import KeyringLocked, NoKeyringError

    results: list[T] = []
    reasons = ["it did not answer, and may be locked"]

    def attempt() -> None:
        try:
            results.append(action(keyring))
        except NoKeyringError:
            reasons.append("this machine has none")
        except KeyringLocked:
            reasons.append("it is locked")
        except Exception as error:  # backends raise their own libraries' errors
            reasons.append(str(error) or type(error).__name__)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(DEADLINE)
    if not results:
        raise NoKeyring(reasons[-1])
    return results[0]
