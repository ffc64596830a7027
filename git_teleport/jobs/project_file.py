"""`.teleport.toml`: how a project's checkouts are set up, and the jobs that it names.

Anyone who can commit may have written it, so it says what to run and nothing about where, and
nothing in it is expanded here.
"""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from git_teleport.errors import Failure
from git_teleport.jobs.variables import NAME
from git_teleport.model.job import IMAGE_NAME
from git_teleport.model.session import Setup
from git_teleport.units import KIB, parse_duration

FILE_NAME = ".teleport.toml"
MAX_SIZE = 128 * KIB
_JOB_NAME = re.compile(r"\w[\w.:-]*")
_SETUP_KEYS = ("command", "inputs", "timeout")
_JOB_KEYS = (
    *("command", "description", "directory", "artifacts"),
    *("timeout", "variables", "matrix", "setup", "image"),
)
_PLACES = "hosts are your own to choose, with 'git teleport env add' and 'git teleport run --env'"
_SECRETS = "it cannot read your variables; pass them with 'git teleport run -e NAME'"
_FILES = "it cannot choose which files leave; use 'git teleport run --include PATH'"
_NOT_ITS_BUSINESS = {
    **dict.fromkeys(
        ("host", "hosts", "environment", "environments", "runner", "store", "via"), _PLACES
    ),
    **dict.fromkeys(("secrets", "env_file", "env-file", "pass_env", "passenv"), _SECRETS),
    **dict.fromkeys(("include", "exclude", "untracked"), _FILES),
    "env": f"plain variables go in a job's 'variables'; {_PLACES}",
}
_ARGUMENTS = re.compile(r"\$\{?[@*]")
_SHELL_TOKEN = re.compile(r"""(?P<aside>[\s;]|(?<![^\s;])#.*)|\\.|'[^']*'|"(?:\\.|[^"\\])*"|.""")


class NamedJob(NamedTuple):
    name: str
    command: str | tuple[str, ...]  # for the shell, or its words
    description: str
    directory: str
    artifacts: tuple[str, ...]
    timeout: float | None
    variables: dict[str, str]
    matrix: dict[str, tuple[str, ...]]
    setup: bool
    image: str | None

    def words(self, arguments: Sequence[str]) -> tuple[str, ...]:
        return _words(self.command, self.name, arguments)


class Project(NamedTuple):
    setup: Setup | None = None
    jobs: Mapping[str, NamedJob] = {}


def parse_project(content: bytes) -> Project:
    top = _Table(_document(content), "", ("setup", "jobs"))
    setup, jobs = top.table("setup", _SETUP_KEYS), top.table("jobs")
    return Project(
        _setup(setup) if "setup" in top.values else None,
        {name: _job(jobs, name) for name in jobs.values},
    )


def closest(word: str, among: Collection[str]) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(word, among, 1)), None)


def bad_file(problem: str, hint: str = "see PROJECT FILE in 'man git-teleport-run'") -> Failure:
    return Failure("bad_project_file", f"{FILE_NAME}: {problem}", hint=hint)


def _document(content: bytes) -> dict[str, Any]:
    import tomllib

    if len(content) > MAX_SIZE:
        raise bad_file("it is larger than 128 KiB", "move long commands into scripts")
    try:
        text = content.decode("utf-8-sig")
        return tomllib.loads(text, parse_float=str)  # or Python 3.10 would be 3.1
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise bad_file(f"line {line} is not UTF-8 text", "save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        said = str(error) if isinstance(error, ValueError) else "it is nested too deeply"
        last = len(text.splitlines())
        said = said.replace("at end of document", f"at line {last}, where the file ends")
        raise bad_file(said[:1].lower() + said[1:], "correct its TOML syntax") from None


def _setup(table: "_Table") -> Setup:
    command = _words(table.command(), "setup", ())
    return Setup(command, table.paths("inputs"), table.duration("timeout"))


def _job(jobs: "_Table", name: str) -> NamedJob:
    if not _JOB_NAME.fullmatch(name):
        raise jobs.bad(name, "cannot name a job", "use letters, digits and '_.:-'")
    table = jobs.table(name, _JOB_KEYS)
    variables, matrix = table.table("variables"), table.table("matrix")
    for each in (variables, matrix):
        for key in each.values:
            if not re.fullmatch(NAME, key):
                raise each.bad(key, "cannot name a variable", "use letters, digits and '_'")
    for key in matrix.values:
        if key in variables.values:
            raise matrix.bad(key, "is among the job's variables too", "keep one of them")
        if not (values := matrix.texts(key)) or "" in values:
            raise matrix.bad(key, "needs values, and none may be empty")
    if not isinstance(setup := table.values.get("setup", True), bool):
        raise table.bad("setup", "must be true or false")
    if (
        image := table.text("image") if "image" in table.values else None
    ) is not None and not IMAGE_NAME.fullmatch(image):
        raise table.bad("image", "does not name an image", 'write it as in image = "python:3.13"')
    directory = table.inside("directory", table.text("directory") or ".")
    return NamedJob(
        name,
        table.command(),
        table.text("description"),
        os.path.normpath(directory),
        table.paths("artifacts", directory),
        table.duration("timeout"),
        {key: variables.text(key) for key in variables.values},
        {key: matrix.texts(key) for key in matrix.values},
        setup,
        image,
    )


def _words(command: str | tuple[str, ...], name: str, arguments: Sequence[str]) -> tuple[str, ...]:
    if not isinstance(command, str):
        return (*command, *arguments)
    if arguments and not _ARGUMENTS.search(command):
        # A comment would swallow them, and after a semicolon they would be run.
        end = max((t.end() for t in _SHELL_TOKEN.finditer(command) if not t["aside"]), default=0)
        command = f'{command[:end]} "$@"'
    return ("sh", "-ec", command, name, *arguments)


class _Table:
    """Reads values, and names the whole key of one that is wrong."""

    def __init__(self, values: dict[str, Any], prefix: str, known: Sequence[str] = ()) -> None:
        self.values, self._prefix = values, prefix
        for key in (key for key in values if known and key not in known):
            hint = f"did you mean '{near}'?" if (near := closest(key, known)) else None
            hint = _NOT_ITS_BUSINESS.get(key) or hint or f"the keys here are {', '.join(known)}"
            raise self.bad(key, "is not a key that it can have", hint)

    def bad(self, key: str, problem: str, *hint: str) -> Failure:
        return bad_file(f"'{self._prefix}{key}' {problem}", *hint)

    def table(self, key: str, known: Sequence[str] = ()) -> "_Table":
        if not isinstance(values := self.values.get(key, {}), dict):
            raise self.bad(key, "must be a table", f"begin it with [{self._prefix}{key}]")
        return _Table(values, f"{self._prefix}{key}.", known)

    def text(self, key: str) -> str:
        return self._as_text(key, self.values.get(key, ""))

    def texts(self, key: str) -> tuple[str, ...]:
        if not isinstance(values := self.values.get(key, []), list):
            raise self.bad(key, "must be a list", f'write it as in {key} = ["a", "b"]')
        return tuple(self._as_text(key, value) for value in values)

    def command(self) -> str | tuple[str, ...]:
        given = self.values.get("command")
        command = self.texts("command") if isinstance(given, list) else self.text("command")
        first = command if isinstance(command, str) else "".join(command[:1])
        if not (first.strip() and isinstance(given, str | list)):
            hint = 'write it as in command = "make test", or as a list of words'
            raise self.bad("command", "is missing" if given is None else "names no program", hint)
        return command

    def paths(self, key: str, directory: str = ".") -> tuple[str, ...]:
        """As pathspecs from the top of the checkout."""
        if "" in (given := self.texts(key)):
            raise self.bad(key, "has an empty path")
        joined = (self.inside(key, os.path.join(directory, path)) for path in given)
        return tuple(map(os.path.normpath, joined))

    def inside(self, key: str, path: str) -> str:
        first = os.path.normpath(path).partition("/")[0]
        if first in ("", "..") or first.startswith(":"):  # which would be a pathspec's magic
            hint = "give a path or a glob that is relative, and stays inside it"
            raise self.bad(key, "has a path that is not in the checkout", hint)
        return path

    def duration(self, key: str) -> float | None:
        if key not in self.values:
            return None
        try:
            if seconds := parse_duration(self.text(key)):
                return seconds
        except ValueError:
            pass
        raise self.bad(key, "must be a duration", 'write it as in "90s", "20m" or "2h"')

    def _as_text(self, key: str, value: object) -> str:
        if not isinstance(value, str | int):
            raise self.bad(key, "must be text", "put it in quotes")
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if "\0" in text:
            raise self.bad(key, "has a NUL")
        return os.fsdecode(text.encode())  # as the bytes that the file has, whatever the locale
