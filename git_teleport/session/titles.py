"""A session's title, and the word in its branch's name. Every send comes here, so it is light."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from git_teleport.repo.config import Config
from git_teleport.seed.secrets import find_secrets
from git_teleport.text import printable

TITLE_LENGTH = 72
SLUG_LENGTH = 40  # at four bytes a character, still well inside a file name
DESCRIPTION_LENGTH = 2000
_NAMED_PATHS = 2
_SHOWN_PATHS = 50
_UNTELLING_BRANCHES = {"HEAD", "default", "dev", "develop", "main", "master", "trunk"}


class Name(NamedTuple):
    title: str  # one printable line
    slug: str  # one component of a ref's name, never empty


def describe(
    config: Config,
    *,
    message: str | None = None,
    prompt_or_command: str | None = None,
    branch: str | None = None,
    paths: Sequence[str] = (),
) -> Name:
    """Name work after the first of these that says anything.

    `message` is always the title. Without one, and with `teleport.titleModel` set, a model is
    shown the rest and asked for something better. `paths` are those that changed.
    """
    branch = (branch or "").removeprefix("refs/heads/")
    topic = "" if branch in _UNTELLING_BRANCHES else branch
    description = without_secrets(prompt_or_command)[:DESCRIPTION_LENGTH]
    task = _first_line(description)
    names = _first_names(paths)
    given = printable(" ".join(without_secrets(message).split()))
    offline = Name(
        given or shortened(task or topic or _changes(paths) or f"Work on {branch or 'HEAD'}"),
        next(filter(None, map(slugify, (given, task, topic, " ".join(names), branch))), "work"),
    )
    if given or not (task or topic or paths) or not config.get("teleport.titleModel"):
        return offline

    from git_teleport.session.title_model import ask_for_name

    question = {"task": description, "branch": branch, "changed_paths": list(paths[:_SHOWN_PATHS])}
    if not (answer := ask_for_name(config, question)):
        return offline
    title, slug = shortened(_first_line(answer.title)), slugify(answer.branch)
    return Name(title, slug) if title and slug else offline


def slugify(text: str) -> str:
    """Words joined by "-", in the script they were written in. Empty if `text` has none."""
    text = unicodedata.normalize("NFKC", text[:DESCRIPTION_LENGTH]).lower()
    text = re.sub(r"(?<=\w)['\u2019](?=\w)", "", text)
    # Accents come off Latin letters, where the word stays readable and is easier to type.
    text = re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))
    slug = ""
    for character in unicodedata.normalize("NFC", text):
        in_word = bool(slug) and slug[-1] != "-"
        if unicodedata.category(character)[0] in "LN" or (in_word and _is_sign(character)):
            slug += character
        elif in_word:
            slug += "-"
    return _cut(slug, SLUG_LENGTH, "-").strip("-")


def shortened(line: str) -> str:
    line = printable(line)
    return line if len(line) <= TITLE_LENGTH else f"{_cut(line, TITLE_LENGTH - 3, ' ')}..."


def without_secrets(text: str | None) -> str:
    """A command may hold a token, and names end up in listings, branches and a model's prompt."""
    if not text:
        return ""
    encoded, kept, position = text.encode(errors="replace"), [], 0
    for _, start, end, _ in find_secrets(encoded):
        kept.append(encoded[position:start])
        position = end
    return b"***".join([*kept, encoded[position:]]).decode(errors="replace")


def _is_sign(character: str) -> bool:
    """Vowel signs and tone marks are part of a word. Variation selectors are invisible."""
    is_mark = unicodedata.category(character) in ("Mn", "Mc")
    return is_mark and "VARIATION" not in unicodedata.name(character, "")


def _cut(text: str, length: int, space: str) -> str:
    """At most `length` characters, ending with a whole word unless that loses most of them."""
    if len(text) <= length:
        return text
    end = text.rfind(space, length // 2, length + 1)
    return text[: length if end < 0 else end]


def _first_line(text: str) -> str:
    lines = (" ".join(line.split()) for line in text.lstrip("\ufeff").splitlines())
    return next((re.sub(r"^#+ ", "", line) for line in lines if line), "")


def _first_names(paths: Sequence[str]) -> list[str]:
    return [path.rstrip("/").rpartition("/")[2] for path in paths[:_NAMED_PATHS]]


def _changes(paths: Sequence[str]) -> str:
    if not paths:
        return ""
    names = _first_names(paths)
    if more := len(paths) - len(names):
        return f"Changes to {', '.join(names)} and {more} more"
    return f"Changes to {' and '.join(names)}"
