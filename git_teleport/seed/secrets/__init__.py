"""Recognising credentials: by a file's name, a token's shape, or a password's place.

A false alarm stops a send, so nothing is found by randomness alone. Jobs run this on hosts that
have only the standard library.
"""

from collections.abc import Iterator

from git_teleport.seed.secrets.names import has_credential_name
from git_teleport.seed.secrets.passwords import find_passwords
from git_teleport.seed.secrets.secret import LONGEST_SECRET, Secret
from git_teleport.seed.secrets.tokens import find_private_keys, find_tokens

__all__ = ["LONGEST_SECRET", "Secret", "find_secrets", "has_credential_name"]


def find_secrets(text: bytes) -> Iterator[Secret]:
    """Tokens, private keys and passwords in `text`, in order. None lies inside another."""
    found = [*find_tokens(text), *find_private_keys(text), *find_passwords(text)]
    end = 0
    for secret in sorted(found, key=lambda secret: (secret.start, -secret.end)):
        if secret.end > end:
            end = secret.end
            yield secret
