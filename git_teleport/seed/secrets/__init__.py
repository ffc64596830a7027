"""Recognising credentials, by a file's name and by a token's shape.

A false alarm stops a send, so only shapes that issuers made recognisable are looked for.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from git_teleport.seed.secrets.names import has_credential_name

__all__ = ["LONGEST_SECRET", "Secret", "find_secrets", "has_credential_name"]

# Each pattern starts with a literal, which `re` finds at the speed of a plain search.
_TOKEN_SHAPES = {
    "a GitHub token": rb"gh[pousr]_[A-Za-z0-9]{36,255}",
    "a GitHub fine-grained token": rb"github_pat_[A-Za-z0-9_]{60,255}",
    "a GitLab token": rb"glpat-[A-Za-z0-9_-]{20,255}",
    "an AWS access key": rb"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9+/])",
    "a Google API key": rb"AIza[A-Za-z0-9_-]{35}(?![A-Za-z0-9+/])",
    "a Slack token": rb"xox[abeprs]-[0-9]{6,20}-[A-Za-z0-9-]{10,255}",
    "a Stripe key": rb"k_live_(?<=[rs]k_live_)[A-Za-z0-9]{20,255}",
    "a model provider's API key": (
        rb"sk-(?:(?:ant-[a-z]{3,5}[0-9]{2}|proj|svcacct|admin)-[A-Za-z0-9_-]{32,255}"
        rb"|[A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20})"
    ),
    "an npm token": rb"npm_[A-Za-z0-9]{36}(?![A-Za-z0-9])",
    "a PyPI token": rb"pypi-AgEIcHlwaS5vcmc[A-Za-z0-9_-]{50,1000}",
    "a Hugging Face token": rb"hf_[A-Za-z]{34}(?![A-Za-z0-9])",
    "a git-teleport hub token": rb"gtp_[A-Za-z0-9_-]{40,255}",
    "an age key": rb"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    # The header alone is common in code that handles keys, so key material must follow it.
    "a private key": (
        rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        rb"(?:[\s\"',+]|\\{1,4}[nr]|[A-Za-z-]{4,12}: [^\n\\]{1,80}+){1,64}+"
        rb"[A-Za-z0-9+/=]{40}(?:[A-Za-z0-9+/=\r\n]|\\{1,4}[nr]){0,8000}+"
    ),
}
# Not in the middle of a word or of base64, but possibly after an escaped line break.
_INSIDE_WORD = re.compile(rb"(?<!\\)[A-Za-z0-9]\Z")
_PLACEHOLDER = re.compile(rb"EXAMPLE|[Ee]xample|XXXXXX|xxxxxx|000000000|REDACTED|PLACEHOLDER")
LONGEST_SECRET = 1 << 16


class Secret(NamedTuple):
    kind: str  # "a GitHub token"
    start: int
    end: int


def find_secrets(text: bytes) -> Iterator[Secret]:
    """Tokens and private keys in `text`, in no particular order."""
    for kind, shape in _token_shapes():
        for match in shape.finditer(text):
            start = match.start() - match[0].startswith(b"k_live_")
            if kind == "a private key" or not (
                _INSIDE_WORD.search(text[max(0, start - 2) : start])
                or _PLACEHOLDER.search(match[0])
            ):
                yield Secret(kind, start, match.end())


@functools.cache
def _token_shapes() -> list[tuple[str, re.Pattern[bytes]]]:
    return [(kind, re.compile(shape)) for kind, shape in _TOKEN_SHAPES.items()]
