"""The secrets in one file's content, whatever its size and encoding."""

import codecs
import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from git_teleport.seed.secrets import LONGEST_SECRET, find_secrets
from git_teleport.seed.secrets.names import has_settings_name
from git_teleport.seed.secrets.settings import suspect_lines

CREDENTIAL = "looks like a credential"
LARGEST_CREDENTIAL = 1 << 20  # that is worth reading for signs that it is harmless
_BINARY_PROBE = 8000  # as in git
_CONTEXT = 1024  # before a secret, which says whether it is one
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# As git-crypt, transcrypt, Ansible Vault and age write them.
_ENCRYPTED = (b"\0GITCRYPT\0", b"U2FsdGVkX1", b"$ANSIBLE_VAULT;", b"age-encryption.org/")
_PUBLIC_BLOCK = (
    rb"-----BEGIN ([A-Z0-9 ]{0,20}(?:CERTIFICATE|CERTIFICATE REQUEST|PUBLIC KEY|CRL|PARAMETERS)"
    rb"(?: BLOCK)?)-----(?:[^-]|-(?!----))*+-----END \1-----"
)


class Leak(NamedTuple):
    value: bytes  # the same wherever the secret is moved
    reason: str
    line: int | None = None


def leaks_in(chunks: Iterable[bytes]) -> Iterator[Leak]:
    """Tokens, private keys and passwords, in order. A binary file has none."""
    window, line, settled = b"", 1, 0  # `line` is the one at `settled`
    pieces = itertools.chain(filter(None, _as_text(chunks)), [b""])
    for chunk, following in itertools.pairwise(pieces):
        window += chunk
        end = len(window) - (LONGEST_SECRET if following else 0)
        if end <= settled:
            continue
        for secret in find_secrets(window):
            if settled <= secret.start < end:
                line += window.count(b"\n", settled, secret.start)
                settled = secret.start
                yield Leak(b" ".join(window[secret.start : secret.end].split()), secret.kind, line)
        if following:
            line += window.count(b"\n", settled, end)
            settled = min(end, _CONTEXT)
            window = window[end - settled :]


def credentials_in(path: bytes, content: bytes) -> list[Leak]:
    """What may be secret in a file with a credential's name: some lines, all of it, or nothing."""
    if not content.strip() or content.startswith(_ENCRYPTED):
        return []
    text = b"".join(_as_text([content])) if len(content) <= LARGEST_CREDENTIAL else b""
    if text and has_settings_name(path):
        lines = [Leak(line, CREDENTIAL, number) for line, number in suspect_lines(text)]
        return [*leaks_in([text]), *lines]
    rest, public_blocks = re.subn(_PUBLIC_BLOCK, b"", text)
    if public_blocks and not re.search(rb"-----BEGIN|(?m:^[A-Za-z0-9+/]{32,}+=*\r?$)", rest):
        return []
    return [Leak(hashlib.sha256(content).digest(), CREDENTIAL)]


def _as_text(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """With ASCII as single bytes."""
    rest = iter(chunks)
    first = next(rest, b"")
    probe, whole = first[:_BINARY_PROBE], itertools.chain([first], rest)
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if first.startswith(mark):
            yield from (text.encode() for text in codecs.iterdecode(whole, encoding, "replace"))
            return
    # UTF-16 may have no mark, or have been appended to a file in another encoding.
    if b"\0" not in probe or re.search(rb"(?:[\t\n\r -~]\0){16}", probe):
        yield from (chunk.replace(b"\0", b"") for chunk in whole)
