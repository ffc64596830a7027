"""Other people's public keys, as they are pasted, saved, or listed by a forge."""

import base64
import codecs
import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyrage

from git_teleport import caller, notices
from git_teleport.errors import Failure, Refusal
from git_teleport.text import printable
from git_teleport.units import MIB

MOST = 100
_SSH_KIND = r"(?:ssh|ecdsa|sk)-[\w@.-]+"
# Options come first in authorized_keys, and may quote anything, even another key.
_SSH_LINE = re.compile(
    rf'(?:(?:[^\s"]|"(?:\\.|[^"\\])*")+\s+)??(?P<kind>{_SSH_KIND})\s+(?P<blob>AAAA\S*)(?P<rest>.*)'
)
_AGE_LINE = re.compile(r"(?:public key:\s*)?(age1[a-z0-9]+)(?:\s+#?(.*))?", re.I)
_RFC_4716 = re.compile(
    r"---- BEGIN SSH2 PUBLIC KEY ----\n(?:[\w-]+:(?:.*\\\n)*.*\n)*([\w+/=\n]+)---- END SSH2.*"
)
_PRIVATE = re.compile(
    r"PRIVATE KEY|AGE-SECRET-KEY-|AGE-PLUGIN-|PuTTY-User-Key|b3BlbnNzaC1rZXk", re.I
)
_USABLE = "give an ssh-ed25519, ssh-rsa or age key; 'git teleport key public' prints theirs"


class Recipient(NamedTuple):
    line: str  # as age takes it
    comment: str = ""

    def __str__(self) -> str:
        return f"{self.line} {self.comment}".strip()

    @property
    def for_age(self) -> Any:
        kind = pyrage.x25519 if self.line.startswith("age1") else pyrage.ssh
        return kind.Recipient.from_str(self.line)

    @property
    def label(self) -> str:
        """For people. An ssh key has the fingerprint that `ssh-keygen -l` gives."""
        name = self.line
        if not name.startswith("age1"):
            name = f"SHA256:{_unpadded(_digest(name))}"
        return f"{self.comment} ({name})" if self.comment else name


def ssh_tag(line: str) -> str:
    """How an age file's header names an ssh key."""
    return _unpadded(_digest(line)[:4])


def recipients_named(given: Iterable[str]) -> list[Recipient]:
    """Each is a key or a file of them. No message quotes one, since it may be a secret."""
    found: dict[str, Recipient] = {}
    for text in given:
        _refuse_private(text, "what was given to --for")
        line = text.strip()
        is_key = "\n" in text or not line or _SSH_LINE.match(line) or _AGE_LINE.fullmatch(line)
        if is_key and not _is_file(text):
            keys = parse_recipients(text, "what was given to --for")
        else:
            keys = parse_recipients(_read(text), f"'{text}'")
        found = {key.line: key for key in keys} | found
    if len(found) > MOST:
        hint = "name only the keys of those who need it"
        raise Failure("bad_key", f"there are more than {MOST} keys", hint=hint)
    return sorted(found.values())


def parse_recipients(text: str, source: str) -> list[Recipient]:
    """A kind that age lacks is passed over. A damaged line is not: it may be the one meant."""
    _refuse_private(text, source)
    found, unsupported = [], []
    for number, line in _lines(text):
        try:
            found.append(_parse_line(line))
        except _UnsupportedKind as kind:
            unsupported.append(f"line {number} is {kind}")
        except ValueError:
            message = f"line {number} of {source} is no public key, or is cut short"
            raise Failure("bad_key", message, hint=_USABLE) from None
    if not found:
        message = f"{source} has no key that age can encrypt to"
        raise Failure("bad_key", message, hint=_USABLE, details=unsupported)
    for reason in unsupported:
        notices.tell(f"in {source}, {reason}, which cannot open the session")
    return found


def decoded(content: bytes) -> str:
    """PowerShell's `>` writes UTF-16."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "\n".join(
        re.split("\r\n?", content.decode("utf-16" if is_wide else "utf-8-sig", "replace"))
    )


class _UnsupportedKind(Exception):
    pass


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(_RFC_4716.sub(_on_one_line, text).split("\n"), 1):
        if (line := line.replace("\xa0", " ").strip("\ufeff \t\r")) and not line.startswith("#"):
            yield number, line


def _on_one_line(block: re.Match[str]) -> str:
    """PuTTY saves public keys in this form. The key itself starts with its kind."""
    blob = "".join(block[1].split())
    try:
        raw = base64.b64decode(blob)
    except ValueError:
        return block[0]
    kind = raw[4 : 4 + int.from_bytes(raw[:4])].decode(errors="replace")
    return f"{kind} {blob}" + "\n" * block[0].count("\n")


def _parse_line(line: str) -> Recipient:
    if age := _AGE_LINE.fullmatch(line):
        if "1" in age[1][4:]:  # which no key's own digits have
            raise _UnsupportedKind("a key for an age plugin")
        key, comment = age[1].lower(), age[2] or ""
    elif ssh := _SSH_LINE.match(line):
        if ssh["kind"] not in ("ssh-ed25519", "ssh-rsa"):
            raise _UnsupportedKind(f"a key of the kind {ssh['kind'][:50]}")
        if re.search(r"(^|,)@?(cert-authority|revoked)\b", line[: ssh.start("kind")]):
            raise _UnsupportedKind("a certificate authority's or a revoked key")
        key, comment = f"{ssh['kind']} {ssh['blob']}", ssh["rest"]
    else:
        raise ValueError
    recipient = Recipient(key, printable(comment.strip())[:60])
    try:
        _ = recipient.for_age, recipient.label
    except pyrage.RecipientError as error:
        if "RsaModulus" in str(error):
            raise _UnsupportedKind("an RSA key that is not of 2048 to 4096 bits") from None
        raise ValueError from None
    return recipient


def _refuse_private(text: str, source: str) -> None:
    if any(_PRIVATE.search(line) and not _SSH_LINE.match(line) for _, line in _lines(text)):
        raise Refusal(
            "private_key",
            f"{source} holds a private key, which nobody else should have",
            hint="give the public one: the .pub file, or what 'git teleport key public' prints",
        )


def _is_file(text: str) -> bool:
    try:
        return caller.path(text).is_file()
    except (OSError, ValueError):
        return False


def _read(name: str) -> str:
    try:
        with open(caller.path(name), "rb") as file:  # it may be a pipe
            content = file.read(MIB + 1)
    except (OSError, ValueError) as error:
        is_plain = re.fullmatch(r"[^\s]{1,200}", name) and not re.search(r"[\w+=]{30}", name)
        subject = f"'{name}'" if is_plain else "what was given to --for"
        reason = getattr(error, "strerror", None) or "not a file's name"
        hint = "quote a key as one argument, or save it in a file; a URL is not fetched"
        message = f"{subject} is no public key, and cannot be read: {reason.lower()}"
        raise Failure("bad_key", message, hint=hint) from None
    if len(content) > MIB:
        raise Failure("bad_key", f"'{name}' is too large to be a list of keys", hint=_USABLE)
    return decoded(content)


def _digest(line: str) -> bytes:
    return hashlib.sha256(base64.b64decode(line.split()[1])).digest()


def _unpadded(raw: bytes) -> str:
    return base64.b64encode(raw).decode().rstrip("=")
