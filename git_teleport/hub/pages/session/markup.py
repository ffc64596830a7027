"""Markdown and source code as HTML. This is the typesetter's process: see typesetter.py."""

import contextlib
import functools
import html
import json
import re
import signal
import sys

from markdown_it import MarkdownIt
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

_CPU_SECONDS = 2  # for each request
_SPANS = HtmlFormatter[str](nowrap=True)


class _Markdown(MarkdownIt):
    """With no raw HTML, no images, and only links that lead to the web or to mail."""

    def __init__(self) -> None:
        options = {"html": False, "breaks": True, "highlight": _fenced, "langPrefix": "language-"}
        super().__init__("commonmark", options)
        self.enable(["table", "strikethrough"]).disable("image")

    def validateLink(self, url: str) -> bool:
        return bool(re.match(r"https?://|mailto:", url, re.I))


def _fenced(code: str, language: str, _: str) -> str:
    with contextlib.suppress(ClassNotFound):
        return str(highlight(code, get_lexer_by_name(language, stripnl=False), _SPANS))
    return html.escape(code)


def _prose(text: str) -> str:
    # The hub's policy forbids the style attributes that align a table's columns.
    return re.sub(r'<(t[hd]) style="text-align:(\w+)">', r'<\1 class="\2">', _MARKDOWN.render(text))


@functools.lru_cache(256)
def _lexer(name: str) -> Lexer | None:
    with contextlib.suppress(ClassNotFound):
        return get_lexer_for_filename(name, stripnl=False)
    return None


def _code(name: str, text: str) -> str | None:
    lexer = _lexer(name)
    return str(highlight(text, lexer, _SPANS)) if lexer else None


_MARKDOWN = _Markdown()


def main() -> None:
    """A line lists what is wanted, and each answer is a line. Out of time, the kernel ends us."""
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        for name, text in json.loads(line):
            sys.stdout.write(json.dumps(_prose(text) if name is None else _code(name, text)) + "\n")
            sys.stdout.flush()
        signal.setitimer(signal.ITIMER_PROF, 0)
