"""Hiding write-only values in output that arrives in pieces."""

import json
import os
import re
from collections.abc import Iterable

MASK = b"***"
SHORTEST_MASKED = 4  # hiding every "1" would hide nothing, and ruin the log
_ERASE = b"\b \b"
_LONGEST_ESCAPE = 64
# A star in the middle of an escape sequence would garble the screen.
_OPEN_ESCAPE = re.compile(rb"\x1b(\[[0-?]*)?[ -/]*\Z")
_REST_OF_ESCAPE = re.compile(rb"\x1b(\[[0-?]*[ -/]*[@-~]?|[ -/]*[0-~]?)")
_STRUCTURAL = re.compile(
    r"(\w+_)?(id|type)|\w+Id|\w*[uU]uid|subtype|role|status|timestamp|cwd|model|version|signature"
    r"|encrypted_content"
)


class Masker:
    def __init__(self, values: Iterable[str]) -> None:
        whole = [os.fsencode(value) for value in values]
        pieces = {*whole, *(line.strip() for value in whole for line in value.splitlines())}
        self._secrets = sorted((p for p in pieces if len(p) >= SHORTEST_MASKED), key=len)[::-1]
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets)) or b"(?!)")
        self._held = self._before = b""  # the latter is the end of what has been released
        self._previewed = self._starred = 0  # bytes of those, shown as they are, and then as stars
        self.count = 0  # of the values that `feed` and `flush` have hidden

    def feed(self, chunk: bytes) -> bytes:
        """Holds back only an end that the next chunk could complete."""
        if not self._secrets:
            return chunk
        text = self._held + chunk
        return self._release(text, min(_unfinished(text, secret) for secret in self._secrets))

    def flush(self) -> bytes:
        return self._release(self._held, len(self._held))

    def preview(self) -> bytes:
        """For a terminal: stars for the end that is held back, erased when it is known what it is.

        Only what finishes an escape sequence is shown as it is.
        """
        shown = b""
        if not self._starred and (begun := _OPEN_ESCAPE.search(self._before)):
            whole = _REST_OF_ESCAPE.match(begun[0] + self._held)
            shown = self._held[self._previewed : len(whole[0] if whole else b"") - len(begun[0])]
            self._previewed += len(shown)
        stars = len(self._held) - self._previewed - self._starred
        self._starred += stars
        return shown + b"*" * stars

    def _release(self, text: bytes, cut: int) -> bytes:
        pieces: list[bytes] = []
        position = self._previewed
        for match in self._pattern.finditer(text):
            if match.end() > cut:
                cut = min(cut, match.start())
                break
            pieces += (text[position : match.start()], MASK)
            position, self.count = max(position, match.end()), self.count + 1
        self._before = (self._before + text[:cut][-_LONGEST_ESCAPE:])[-_LONGEST_ESCAPE:]
        self._held, self._previewed = text[cut:], max(0, position - cut)
        if shown := b"".join([*pieces, text[position:cut]]):
            shown, self._starred = _ERASE * self._starred + shown, 0
        return shown

    def text(self, whole: str) -> str:
        return os.fsdecode(self._pattern.sub(MASK, os.fsencode(whole)))

    def record(self, line: bytes) -> bytes:
        """A line of an agent's JSON, which stays valid and keeps the fields that give it shape."""
        if not self._secrets:
            return line
        try:
            masked = self._value(record := json.loads(line))
        except (ValueError, RecursionError):
            return self._pattern.sub(MASK, line)
        return (
            line if masked == record else json.dumps(masked).encode() + line[len(line.rstrip()) :]
        )

    def _value(self, value: object) -> object:
        if isinstance(value, dict):
            return {
                key: item
                if isinstance(item, str) and _STRUCTURAL.fullmatch(key)
                else self._value(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return list(map(self._value, value))
        return self.text(value) if isinstance(value, str) else value


def _unfinished(text: bytes, secret: bytes) -> int:
    """Where the longest end of `text` starts that `secret` goes on from."""
    start = max(0, len(text) - len(secret) + 1)
    while (start := text.find(secret[:1], start)) >= 0:
        if secret.startswith(memoryview(text)[start:]):
            return start
        start += 1
    return len(text)
