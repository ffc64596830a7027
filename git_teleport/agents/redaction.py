"""Finding secrets in a conversation, and masking them without moving a byte."""

import re
from collections.abc import Iterator

from git_teleport.seed.secrets import Secret, find_secrets
from git_teleport.seed.secrets.tokens import PRIVATE_KEY

LONGEST_KEY = 16000
# Agents read files with numbered lines, and keep patches as arrays of lines.
_LISTED_KEY = re.compile(
    rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    rb"(?=.{0,200}?[A-Za-z0-9+/]{64})((?:(?!-----[BE]).){1,%d}+)-----END" % LONGEST_KEY,
    re.S,
)
# An escape, or a run of base64 that is longer than any of JSON's own words.
_KEY_PIECE = re.compile(rb"\\+(?:u[0-9a-fA-F]{4}|.)|([A-Za-z0-9+/=]{6,})")


def secrets_in(text: bytes) -> Iterator[Secret]:
    """They may overlap."""
    yield from find_secrets(text)
    for match in _LISTED_KEY.finditer(text):
        yield Secret(PRIVATE_KEY, *match.span(1))


def masked(text: bytes) -> bytes:
    """The same length, since Codex refers to records by offset, and still JSON if it was."""
    result = bytearray(text)
    for secret in secrets_in(text):
        for start, end in _sensitive_spans(text, secret):
            result[start:end] = b"REDACTED".ljust(end - start, b"*")[: end - start]
    return bytes(result)


def _sensitive_spans(text: bytes, secret: Secret) -> list[tuple[int, int]]:
    if secret.kind != PRIVATE_KEY:
        # The prefix says what it was, and may be the end of a JSON escape.
        return [(secret.start + secret.prefix, secret.end)]
    # Between a key's lines are escapes, quotes and commas, which must stay.
    runs = _KEY_PIECE.finditer(text, secret.start, secret.end)
    return [run.span(1) for run in runs if run[1]]


def ends_inside_key(text: bytes) -> bool:
    return text.rfind(b"-----BEGIN ", -LONGEST_KEY) > text.rfind(b"-----END ", -LONGEST_KEY)
