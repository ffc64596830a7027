"""Output as a terminal would leave it, on a screen that is as wide and as tall as it needs.

rich knows the colours and attributes. It keeps no cursor, so the few moves that logs use are here.
"""

import codecs
import functools
import html
import itertools
import re
from typing import NamedTuple

from markupsafe import Markup
from rich.ansi import AnsiDecoder
from rich.color import Color
from rich.style import Style

from git_teleport.text import printable

# ECMA-48. One that is cut short by the end matches too, since its rest may yet come.
ESCAPE = re.compile(
    rb"\x1b(?:\[([0-?]{0,200})[ -/]{0,9}([@-~]|\Z)"
    rb"|[\]PX^_][^\x07\x1b\n]{0,4000}(?:\x07|\x1b\\|\x1b?\Z)|[ -/]{0,9}(?:[0-~]|\Z))"
)
_TOKEN = re.compile(ESCAPE.pattern + rb"|[\0-\x08\n-\x1f\x7f]|([^\0-\x08\n-\x1f\x7f]+)")
_WIDEST, _TALLEST = 500, 200  # how far the cursor can be sent
_MOST_PADDING = 200_000  # blanks in all, or a few bytes could ask for a page of any size
_ATTRIBUTES = ("bold", "dim", "italic", "underline", "strike", "reverse")


class Pen(NamedTuple):
    style: Style = Style.null()
    tag: str = ""  # that opens text in it


class _Row:
    def __init__(self, offset: int | None) -> None:
        self.offset = offset  # from which the input draws this row and the later ones alone
        self.characters: list[str] = []
        self.tags: list[str] = []

    def html(self) -> str:
        parts, start = [], 0
        for tag, run in itertools.groupby(self.tags):
            end = start + len([*run])
            text = html.escape("".join(self.characters[start:end]), quote=False)
            parts.append(f"{tag}{text}</span>" if tag else text)
            start = end
        return "".join(parts)


class Terminal:
    def __init__(self, output: bytes, before: bytes = b"") -> None:
        """`before` came earlier, and only sets the colour."""
        self.rows, self._pen = [_Row(0)], Pen()
        self._x = self._y = 0
        self._padding = _MOST_PADDING
        for found in ESCAPE.finditer(before):
            if found[2] == b"m":
                self._pen = _after(self._pen.style, found[1])
        for token in _TOKEN.finditer(output):
            if token[3]:
                is_whole = token.end() < len(output)
                self._draw(codecs.utf_8_decode(token[3], "replace", is_whole)[0])
            elif token[2]:
                self._obey(token[2], token[1])
            elif token[0] == b"\n":
                self._x, self._y = 0, self._y + 1
                if self._y == len(self.rows):
                    self.rows.append(_Row(token.end()))
            elif token[0] in b"\r\b":
                self._x = max(0, self._x - 1) if token[0] == b"\b" else 0

    def html(self, first: int = 0, end: int | None = None) -> Markup:
        rows = self.rows[first:end]
        if end is None and rows and not rows[-1].characters:
            rows.pop()
        return Markup("".join(f"{row.html()}\n" for row in rows))

    def _draw(self, text: str) -> None:
        row, text = self.rows[self._y], printable(text, keep="\t")
        if (missing := self._x - len(row.characters)) > 0:
            missing = min(missing, self._padding)
            self._padding -= missing
            self._x = len(row.characters) + missing
            row.characters += " " * missing
            row.tags += [""] * missing
        cells = slice(self._x, self._x + len(text))
        row.characters[cells], row.tags[cells] = text, [self._pen.tag] * len(text)
        self._x += len(text)

    def _obey(self, command: bytes, parameters: bytes) -> None:
        numbers = [int(each) if each.isdigit() else 0 for each in parameters.split(b";")]
        row, count = self.rows[self._y], max(1, min(numbers[0], _WIDEST))
        if command == b"m":
            self._pen = _after(self._pen.style, parameters)
        elif command in b"ABEF":
            self._move_to(self._y + (count if command in b"BE" else -min(count, _TALLEST)))
            self._x = 0 if command in b"EF" else self._x
        elif command in b"CDG":
            self._x = max(0, {b"C": self._x + count, b"D": self._x - count}.get(command, count - 1))
        elif command in b"Hf" and row.characters:  # a log has no home, so it goes on below
            self._move_to(len(self.rows) - 1)
            self.rows.append(_Row(None))
            self._x, self._y = 0, self._y + 1
        elif command == b"K" and numbers[0] == 1:
            blanks = min(self._x + 1, len(row.characters), _WIDEST)
            row.characters[:blanks], row.tags[:blanks] = " " * blanks, [""] * blanks
        elif command == b"K" or (command == b"J" and not numbers[0]):
            kept = 0 if numbers[0] else self._x
            del row.characters[kept:], row.tags[kept:]
            del self.rows[self._y + 1 if command == b"J" else len(self.rows) :]

    def _move_to(self, y: int) -> None:
        y = max(0, len(self.rows) - _TALLEST, min(y, len(self.rows) - 1))
        for row in self.rows[y + 1 : self._y + 1]:
            row.offset = None
        self._y = y


@functools.lru_cache(1024)
def _after(style: Style, parameters: bytes) -> Pen:
    if parameters.strip(b"0123456789;:"):  # a private mode
        return Pen(style, _tag(style))
    decoder = AnsiDecoder()
    decoder.style = style
    codes = re.sub(
        r"(?<![^;])4:([0-5])", lambda m: "24" if m[1] == "0" else "4", parameters.decode()
    )
    decoder.decode_line(f"\x1b[{codes.replace('::', ':').replace(':', ';')}m")
    return Pen(decoder.style, _tag(decoder.style))


def _tag(style: Style) -> str:
    """The first sixteen colours are the stylesheet's. The page's script applies the rest."""
    classes, exact = [name for name in _ATTRIBUTES if getattr(style, name)], ""
    colours: dict[str, Color | None] = {"fg": style.color, "bg": style.bgcolor}
    for name, colour in colours.items():
        if colour and colour.number is not None and colour.number < 16:
            classes.append(f"{name}{colour.number}")
        elif colour and not colour.is_default:
            exact += f' data-{name}="{colour.get_truecolor().hex}"'
    return f'<span class="{" ".join(classes)}"{exact}>' if classes or exact else ""
