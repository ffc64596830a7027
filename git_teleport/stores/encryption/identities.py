"""The private keys that may open what was sent for this user, wherever ssh and age keep them."""

import base64
import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyrage

from git_teleport import caller, disk, keychain
from git_teleport.errors import Failure
from git_teleport.repo.config import Config
from git_teleport.stores.encryption import key_storage
from git_teleport.stores.encryption.key import Key
from git_teleport.stores.encryption.recipients import Recipient, decoded, parse_recipients, ssh_tag

# Given a key's file, and whether the last answer was wrong, gives its passphrase. None gives up.
AskPassphrase = Callable[[Path, bool], str | None]

_ATTEMPTS = 3
_OPENSSH = re.compile(r"-----BEGIN OPENSSH PRIVATE KEY-----([^-]+)")
_AGE_SECRET = re.compile(r"(?mi)^\s*(AGE-SECRET-KEY-1\w+)")
_AGE_FILE = (b"age-encryption.org/", b"-----BEGIN AGE ENCRYPTED FILE")


class PublicKey(NamedTuple):
    key: str  # as `--for` takes it
    file: str | None  # that has the private half; None for the OS keyring


class Identities:
    """`named` files are used in place of those in the usual places."""

    def __init__(
        self, config: Config, named: Sequence[Path] = (), ask: AskPassphrase | None = None
    ) -> None:
        self._config, self._named, self._ask = config, named, ask
        self._unlocked: dict[Path, list[Any]] = {}

    @functools.cached_property
    def teleport_key(self) -> Key | None:
        with contextlib.suppress(keychain.NoKeyring):
            return key_storage.find_key(key_storage.key_file(self._config))
        return None

    def own_keys(self) -> list[Key]:
        return list(filter(None, [self.teleport_key, key_storage.find_key(machine_key_file())]))

    def own_key(self) -> Key:
        """For someone who has no teleport key, one is made for this machine."""
        with disk.locked(disk.data_home() / "machine-key.lock"):
            if not self.own_keys():
                key_storage.save_key(Key.generate(), machine_key_file())
        key_storage.note_tried(key := self.own_keys()[0])
        return key

    def public_keys(self) -> list[PublicKey]:
        found = [
            PublicKey(str(public), str(file.path))
            for file in self._files()
            if (public := file.public_key())
        ]
        if self.teleport_key or not found:
            file = key_storage.key_file(self._config) if self.teleport_key else machine_key_file()
            found.insert(0, PublicKey(str(self.own_key().recipient), str(file) if file else None))
        return found

    def decrypt(self, ciphertext: bytes, subject: str) -> bytes:
        """A passphrase is asked for last, and only of a key that could be the right one."""
        locked, tried = [], []
        for file in self._files():
            tried.append(str(file.path))
            if not file.may_open(ciphertext):
                continue
            if (keys := self._unlocked.get(file.path, file.keys(None))) is None:
                locked.append(file)
            elif content := opened_with(keys, ciphertext):
                return content
        if content := opened_with([key.identity for key in self.own_keys()], ciphertext):
            return content
        failure = None
        for file in sorted(locked, key=lambda each: not each.public_key()):
            try:
                if content := opened_with(self._unlock(file), ciphertext):
                    return content
            except Failure as error:  # another may do as well
                failure = failure or error
        raise failure or Failure(
            "not_for_you",
            f"{subject} was sent for none of the keys here",
            hint="name the private key with --identity FILE; or give the sender what "
            "'git teleport key public' prints, and have it sent again",
            details=(f"tried {name}" for name in tried),
        )

    def _unlock(self, file: "_KeyFile") -> list[Any]:
        for attempt in range(_ATTEMPTS):
            if (passphrase := self._ask and self._ask(file.path, attempt > 0)) is None:
                raise Failure(
                    "passphrase_needed",
                    f"the key '{file.path}' has a passphrase, and there is nobody to ask for it",
                    hint="run this at a terminal, since an ssh agent cannot decrypt; "
                    "or name a key that has none with --identity FILE",
                )
            if not passphrase:
                break
            if keys := file.keys(passphrase):
                self._unlocked[file.path] = keys
                return keys
        message = f"that is not the passphrase of '{file.path}'"
        raise Failure("bad_passphrase", message, hint="try again")

    def _files(self) -> Iterator["_KeyFile"]:
        configured = map(caller.path, filter(None, self._config.get_all("teleport.identityFile")))
        paths = self._named or [*configured, *_usual_files()]
        # As with ssh, the public half may be named.
        for path in dict.fromkeys(p.with_suffix("") if p.suffix == ".pub" else p for p in paths):
            try:
                file = _KeyFile(path)
            except OSError:
                if self._named:
                    raise
                continue
            if file.is_private_key:
                yield file
            elif self._named:
                hint = "name an OpenSSH private key, or an age identity file"
                raise Failure("bad_key", f"'{path}' holds no private key", hint=hint)


def machine_key_file() -> Path:
    return disk.data_home() / "machine-key"


def opened_with(keys: Sequence[Any], ciphertext: bytes) -> bytes | None:
    for key in keys:  # one at a time, since an ssh key's failure would stop the search
        with contextlib.suppress(pyrage.DecryptError, OSError):
            return bytes(pyrage.decrypt(ciphertext, [key]))
    return None


class _KeyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with open(path, "rb") as file:
            self._content = file.read(key_storage.MAX_KEY_FILE_SIZE)
        self._text = decoded(self._content)
        self._is_ssh = "PRIVATE KEY-----" in self._text
        self._is_locked_age = self._content.startswith(_AGE_FILE)
        self.is_private_key = self._is_ssh or self._is_locked_age or bool(self.keys(None))

    def public_key(self) -> Recipient | None:
        """None if it cannot be known without a passphrase, or is of no use to age."""
        if not self._is_ssh:
            return next((Recipient(str(key.to_public())) for key in self.keys(None) or ()), None)
        with contextlib.suppress(Failure, OSError):
            return parse_recipients(self._ssh_line(), "")[0]
        return None

    def may_open(self, ciphertext: bytes) -> bool:
        if not self._is_ssh:
            return True
        if public := self.public_key():
            return f"-> {public.line.split()[0]} {ssh_tag(public.line)}".encode() in ciphertext
        return b"-> ssh-rsa " in ciphertext and not _OPENSSH.search(self._text)

    def keys(self, passphrase: str | None) -> list[Any] | None:
        """None if it needs a passphrase, or another one."""
        if self._is_ssh:
            return self._ssh_keys(passphrase)
        text, found = self._text, []
        if self._is_locked_age:
            if not passphrase:
                return None
            try:
                text = decoded(pyrage.passphrase.decrypt(_unarmored(self._content), passphrase))
            except (pyrage.DecryptError, OSError, ValueError):
                return None
        for line in _AGE_SECRET.findall(text):
            with contextlib.suppress(ValueError):
                found.append(Key(line.upper()).identity)
        return found

    def _ssh_line(self) -> str:
        """OpenSSH's own format has the public key in the clear, after three fields and a count."""
        beside = Path(f"{self.path}.pub")
        line = decoded(beside.read_bytes()) if beside.is_file() else ""
        with contextlib.suppress(ValueError):
            if body := _OPENSSH.search(self._text):
                raw = base64.b64decode(body[1]).partition(b"\0")[2]
                for _ in range(3):
                    raw = raw[4 + len(_field(raw)) :]
                blob = _field(raw[4:])
                inside = f"{_field(blob).decode()} {base64.b64encode(blob).decode()}"
                return line if line.startswith(inside) else inside
        return line

    def _ssh_keys(self, passphrase: str | None) -> list[Any] | None:
        with contextlib.suppress(pyrage.IdentityError):
            return [pyrage.ssh.Identity.from_buffer(self._text.encode())]
        # pyrage takes no passphrase. The key is unlocked in memory, and never written.
        from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
        from cryptography.hazmat.primitives import serialization as forms

        is_openssh = _OPENSSH.search(self._text)
        if not passphrase and (is_openssh or "ENCRYPTED" in self._text):
            return None
        load: Any = forms.load_ssh_private_key if is_openssh else forms.load_pem_private_key
        try:
            secret = passphrase.encode(errors="surrogateescape") if passphrase else None
            plain = load(self._text.encode(), secret).private_bytes(
                forms.Encoding.PEM, forms.PrivateFormat.OpenSSH, forms.NoEncryption()
            )
            return [pyrage.ssh.Identity.from_buffer(plain)]
        except (ValueError, TypeError, InvalidTag, pyrage.IdentityError):
            return None if passphrase else []
        except UnsupportedAlgorithm:
            raise Failure(
                "bad_key",
                f"the key '{self.path}' is locked with a cipher that cannot be read here",
                hint="change its passphrase with 'ssh-keygen -p', which locks it in the usual way",
            ) from None


def _field(raw: bytes) -> bytes:
    return raw[4 : 4 + int.from_bytes(raw[:4])]


def _unarmored(content: bytes) -> bytes:
    is_armored = content.startswith(b"-----")
    return base64.b64decode(re.sub(rb"-----[A-Z ]+-----", b"", content)) if is_armored else content


def _usual_files() -> Iterator[Path]:
    home, environ = caller.home(), caller.environ()
    settings = Path(environ.get("XDG_CONFIG_HOME") or home / ".config")
    paths = [caller.path(name) for name in filter(None, [environ.get("SOPS_AGE_KEY_FILE")])]
    with contextlib.suppress(OSError):
        text = decoded((home / ".ssh/config").read_bytes())
        named = re.findall(r'(?mi)^\s*IdentityFile[\s=]+"?([^"\n]*[^"\s])', text)
        paths += (caller.path(name.replace("%d", str(home))) for name in named)
    for folder in (
        *(home / ".ssh", home / ".age", settings / "age", settings / "sops/age"),
        home / "Library/Application Support/sops/age",
    ):
        with contextlib.suppress(OSError):
            paths += sorted(folder.iterdir())
    return filter(os.path.isfile, paths)
