"""Secrets in the OS keyring. A locked one can hang, unless a person is there to unlock it."""

import contextlib
import importlib
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from git_teleport import caller, notices
from git_teleport.errors import Failure

T = TypeVar("T")
SERVICE = "git-teleport"
DEADLINE = 5.0
UNATTENDED = "GIT_TELEPORT_UNATTENDED"  # a variable: no dialog is to be opened
_BACKEND_VARIABLE = "PYTHON_KEYRING_BACKEND"
_TRIES = 2  # asked by two at once, GNOME's keyring now and then denies having what it has


class NoKeyring(Failure):
    """Callers set `hint` to the alternatives that suit their secret."""

    def __init__(self, reason: str) -> None:
        super().__init__("no_keyring", f"the OS keyring cannot be used: {reason}")
        self.may_be_locked = reason.endswith("locked")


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


def _call(action: Callable[[Any], T]) -> T:
    import keyring.core
    from keyring.errors import KeyringLocked, NoKeyringError

    named = caller.environ().get(_BACKEND_VARIABLE)
    if named == os.environ.get(_BACKEND_VARIABLE):
        named = None  # keyring has seen that itself
    may_ask = not caller.environ().get(UNATTENDED)
    results: list[T] = []
    reasons = ["it did not answer, and may be locked"]

    def attempt() -> None:
        for _ in range(_TRIES):
            try:
                backend = keyring.core.load_keyring(named) if named else keyring.core.get_keyring()
                if not may_ask and _would_ask(backend):
                    raise KeyringLocked
                results.append(action(backend))
            except NoKeyringError:
                reasons.append("this machine has none")
            except KeyringLocked:
                reasons.append("it is locked")
            except Exception as error:  # backends raise their own libraries' errors
                reasons.append(str(error) or type(error).__name__)
                continue
            return

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(DEADLINE)
    if thread.is_alive() and _is_attended():
        notices.tell("waiting for the OS keyring; answer its dialog, or press Ctrl-C")
        thread.join()
    if not results:
        raise NoKeyring(reasons[-1])
    return results[0]


def _would_ask(backend: Any) -> bool:
    """To read a Secret Service that is locked is to open its password dialog."""
    backends = getattr(backend, "backends", [backend])
    if not any(type(each).__module__.endswith(".SecretService") for each in backends):
        return False
    secretstorage = importlib.import_module("secretstorage")
    with contextlib.closing(secretstorage.dbus_init()) as bus:
        return bool(secretstorage.Collection(bus).is_locked())


def _is_attended() -> bool:
    """Whether this is the foreground job of a terminal."""
    if caller.environ().get("GIT_TERMINAL_PROMPT", "").lower() in ("0", "false", "no", "off"):
        return False
    for descriptor in (0, 2):  # either may be a pipe
        with contextlib.suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
