"""Finding tokens and private keys by their shapes.

Trying every shape on every byte would be too slow. One pass collects the runs that are long enough
to be a token, and only the shapes whose prefix starts a word in them are compiled and tried.
"""

import base64
import functools
import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from git_teleport.seed.secrets.issuers import ALPHABETS, SHAPES
from git_teleport.seed.secrets.secret import Secret

PRIVATE_KEY = "a private key"
_SHORTEST_TOKEN = 20
_FEWEST_CLAIMS = 32  # bytes, in a web token that names nobody
_HEAD = 3
_TOKEN_BYTES = bytes(bytes([n]).isalnum() or n in b"_-.+/=~" for n in range(256))
# These end in a letter or a digit, and are still no part of the word that follows.
_ESCAPE = rb"\\(?:[nrt]|u[0-9a-fA-F]{4})|%[0-9A-F]{2}|\[[0-9]{0,2}m|;[0-9]{1,2}m"
_PLACEHOLDER = rb"EXAMPLE|[Ee]xample|XXXXXX|xxxxxx|000000000|REDACTED|PLACEHOLDER"
_WORDS = rb"[a-z]{2,15}+(?:[_-][a-z]{2,15}+){2,}+|[A-Z]{2,15}+(?:[_-][A-Z]{2,15}+){2,}+"
# The header alone is common in code that handles keys, so key material must follow it.
_PRIVATE_KEY = (
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rb"(?:[\s\"',+]|\\{1,4}[nr]|[A-Za-z-]{4,12}: [^\n\\]{1,80}+){1,64}+"
    rb"[A-Za-z0-9+/=]{40}(?:[A-Za-z0-9+/=\r\n]|\\{1,4}[nr]){0,8000}+"
)
_PUTTY_KEY = rb"Private-Lines: [0-9]{1,3}(?:(?:\s|\\{1,4}[nr]){1,4}+[A-Za-z0-9+/=]{40,64}+){1,99}+"


class _Shape(NamedTuple):
    kind: str
    prefix: bytes
    rest: str
    starts_word: bool

    def pattern(self) -> re.Pattern[bytes]:
        rest = re.sub("%[a-z]", lambda name: ALPHABETS[name[0]], self.rest)
        if re.search(r"\{[0-9]+\}\Z", rest):  # with no punctuation, it could be inside base64
            rest += "(?![A-Za-z0-9+/])" if self.prefix.isalnum() else "(?![A-Za-z0-9])"
        return re.compile(re.escape(self.prefix) + rest.encode())


def find_tokens(text: bytes) -> Iterator[Secret]:
    for shape in _likely_shapes(text):
        for match in _compiled(shape).finditer(text):
            is_apart = not shape.starts_word or _starts_word(text, match.start(), shape.prefix)
            if is_apart and not _is_specimen(match[0], shape.prefix):
                yield Secret(shape.kind, *match.span(), len(shape.prefix))


def find_private_keys(text: bytes) -> Iterator[Secret]:
    for sign, shape in ((b"PRIVATE KEY", _PRIVATE_KEY), (b"Private-Lines: ", _PUTTY_KEY)):
        for match in re.finditer(shape, text) if sign in text else ():
            yield Secret(PRIVATE_KEY, *match.span())


def _likely_shapes(text: bytes) -> Iterator[_Shape]:
    runs = re.finditer(b"\1" * _SHORTEST_TOKEN + b"\1*", text.translate(_TOKEN_BYTES))
    # With the byte before each, which may start an escape.
    if not (sieved := b" ".join({text[max(0, run.start() - 1) : run.end()] for run in runs})):
        return
    words = b" " + re.sub(_ESCAPE, b" ", sieved)
    heads = set(re.findall(rb"[^A-Za-z0-9](?=(%s))" % (b"." * _HEAD), words))
    by_head = _shapes_by_head()
    for head in (b"", *sorted(heads & by_head.keys())):
        yield from (shape for shape in by_head[head] if shape.prefix in sieved)


def _starts_word(text: bytes, start: int, prefix: bytes) -> bool:
    before = text[max(0, start - 40) : start]
    if before[-1:].isalnum():
        return bool(re.search(rb"(?:%s)\Z" % _ESCAPE, before[-6:]))
    return not (prefix.isalnum() and re.fullmatch(rb"[A-Za-z0-9+/]{39}[+/]", before))


def _is_specimen(token: bytes, prefix: bytes) -> bool:
    if re.search(_PLACEHOLDER, token) or re.fullmatch(_WORDS, token[len(prefix) :]):
        return True
    return prefix == b"eyJ" and not _grants_access(token)


def _grants_access(web_token: bytes) -> bool:
    """Not once it has expired, nor if it is from a tutorial, or is meant for the public."""
    try:
        claims = base64.urlsafe_b64decode(web_token.split(b".")[1] + b"==")
    except ValueError:
        return True
    expiry = re.search(rb'"exp": ?([0-9]{1,16})', claims)
    if expiry and int(expiry[1]) < time.time():
        return False
    if len(claims) < _FEWEST_CLAIMS and not re.search(rb'"(?:sub|u?id|user)', claims):
        return False
    return not re.search(rb'"1234567890"|"role": ?"anon"|"supabase-demo"', claims)


_compiled = functools.cache(_Shape.pattern)


@functools.cache
def _shapes_by_head() -> dict[bytes, list[_Shape]]:
    """Those that may be anywhere in a word, or are too short for a head, are under b""."""
    shapes: dict[bytes, list[_Shape]] = {}
    for row in SHAPES.strip().splitlines():
        kind, prefixes, rest = row.split(" | ")
        for prefix in prefixes.encode().split():
            head = b"" if prefix.startswith(b"*") or len(prefix) < _HEAD else prefix[:_HEAD]
            shape = _Shape(kind, prefix.lstrip(b"*"), rest, not prefix.startswith(b"*"))
            shapes.setdefault(head, []).append(shape)
    return shapes
