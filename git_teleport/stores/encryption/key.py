"""The user's one secret: an age identity, from which an HMAC key is derived.

Age keeps data secret, but anyone who knows the recipient can encrypt to it. So whatever is
encrypted also carries an HMAC, which names what the data is for.
"""

import base64
import hmac
from typing import Self

import pyrage

_TAG_SIZE = 32


class Key:
    def __init__(self, line: str) -> None:
        """Raises ValueError, which never quotes the line."""
        try:
            self.identity = pyrage.x25519.Identity.from_str(line)
        except (pyrage.IdentityError, UnicodeError):
            raise ValueError("it is cut short or mistyped") from None
        self.recipient = self.identity.to_public()
        self.readers = [self.recipient]  # of its files
        self._mac_key = hmac.digest(self.line.encode(), b"git-teleport v1 authentication", "sha256")
        self.fingerprint = self.digest("fingerprint").hex()[:16]

    @classmethod
    def generate(cls) -> Self:
        return cls(str(pyrage.x25519.Identity.generate()))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read the one key in an age identity file. Raises ValueError."""
        lines = {line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"}
        if len(lines) != 1:
            raise ValueError("it has more than one line" if lines else "it is empty")
        line = lines.pop().upper()
        if not line.startswith("AGE-SECRET-KEY-1"):
            raise ValueError("it does not start with AGE-SECRET-KEY-1")
        return cls(line)

    @property
    def line(self) -> str:
        return str(self.identity)

    def mac(self, place: str) -> hmac.HMAC:
        """An HMAC whose result is of no use in any other place."""
        return hmac.new(self._mac_key, place.encode() + b"\0", "sha256")

    def digest(self, place: str, content: bytes = b"") -> bytes:
        mac = self.mac(place)
        mac.update(content)
        return mac.digest()

    def seal(self, place: str, content: bytes) -> str:
        ciphertext = pyrage.encrypt(content, [self.recipient])
        return base64.b64encode(self.digest(place, ciphertext) + ciphertext).decode()

    def unseal(self, place: str, sealed: str) -> bytes:
        """Raises ValueError unless this key sealed it for this place."""
        raw = base64.b64decode(sealed, validate=True)
        tag, ciphertext = raw[:_TAG_SIZE], raw[_TAG_SIZE:]
        if not hmac.compare_digest(tag, self.digest(place, ciphertext)):
            raise ValueError("its HMAC is wrong")
        content: bytes = pyrage.decrypt(ciphertext, [self.identity])
        return content
