"""Hiding write-only values in output that arrives in pieces."""

import json
import os
import re
from collections.abc import Iterable

MASK = b"***"
SHORTEST_MASKED = 4  # hiding every "1" would hide nothing, and ruin the log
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
        self._held = b""
        self.count = 0  # of the values that `feed` and `flush` have hidden

    def feed(self, chunk: bytes) -> bytes:
        """Holds back only an end that the next chunk could complete."""
        if not self._secrets:
            return chunk
        text = self._held + chunk
        cut = min(_unfinished(text, secret) for secret in self._secrets)
        shown: list[bytes] = []
        position = 0
        for match in self._pattern.finditer(text):
            if match.end() > cut:
                cut = min(cut, match.start())
                break
            shown += (text[position : match.start()], MASK)
            position, self.count = match.end(), self.count + 1
        self._held = text[cut:]
        return b"".join([*shown, text[position:cut]])

    def flush(self) -> bytes:
        held, self._held = self._held, b""
        shown, count = self._pattern.subn(MASK, held)
        self.count += count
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
