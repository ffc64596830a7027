"""Showing text that someone else wrote."""

import re
from collections.abc import Collection

_MOST_NAMED = 5
# Controls, bidirectional overrides, and bytes that were not UTF-8.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def printable(text: str | bytes, *, keep: str = "") -> str:
    """Escape whatever a terminal would act on, except the characters in `keep`."""
    if isinstance(text, bytes):
        text = text.decode(errors="surrogateescape")
    if text.isprintable():
        return text
    return re.sub(_UNSAFE, lambda found: found[0] if found[0] in keep else _escaped(found[0]), text)


def some_of(paths: Collection[bytes] | Collection[str]) -> str:
    """The first few in quotes, and how many more there are."""
    named = ", ".join(f"'{name}'" for name in sorted(map(printable, paths))[:_MOST_NAMED])
    return named + (f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else "")


def _escaped(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()
