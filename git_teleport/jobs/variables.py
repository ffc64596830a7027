"""The variables of a job, as users give them. No message quotes a value."""

import io
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from git_teleport import caller
from git_teleport.errors import Failure
from git_teleport.units import KIB, MIB

MAX_VALUE_SIZE = 120 * KIB  # Linux allows 128 KiB in one variable
NAME = r"[A-Za-z_][A-Za-z0-9_]*"


def gather(assignments: Iterable[str], files: Iterable[Path] = ()) -> dict[str, str]:
    """`K=V`, or `K` for its value here. They override the files."""
    variables: dict[str, str] = {}
    for path in files:
        variables |= _read_file(path)
    for assignment in assignments:
        name, has_value, value = assignment.partition("=")
        _check_name(name)
        variables[name] = value if has_value else _inherited(name)
    return variables


def check(secrets: Mapping[str, str], plain: Mapping[str, str]) -> None:
    for name, value in (*secrets.items(), *plain.items()):
        _check_name(name)
        if name in secrets and name in plain:
            raise _bad(f"{name} is set twice", "give it to either -e or --var")
        if "\0" in value or len(os.fsencode(value)) > MAX_VALUE_SIZE:
            raise _bad(f"the value of {name} has a NUL, or is larger than 120 KiB")


def _check_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise _bad("a variable was given that does not start with a name")


def _read_file(path: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    try:
        with open(caller.path(path), encoding="utf-8-sig") as file:
            text = file.read(MIB + 1)
    except UnicodeDecodeError:
        raise _bad(f"'{path}' is not UTF-8 text", "save it as UTF-8") from None
    if len(text) > MIB:
        raise _bad(f"'{path}' is larger than 1 MiB", "give the job large values in files")
    variables = {}
    for name, value, (source, line), is_malformed in parse_stream(io.StringIO(text)):
        if is_malformed or not re.fullmatch(NAME, name or "_"):
            line += source.count("\n", 0, len(source) - len(source.lstrip()))
            raise _bad(f"line {line} of '{path}' is not NAME=VALUE")
        if name:
            # As the bytes that the file has, whatever the locale.
            variables[name] = _inherited(name) if value is None else os.fsdecode(value.encode())
    return variables


def _inherited(name: str) -> str:
    if name not in caller.environ():
        raise _bad(f"{name} is not set here", f"export it, or write {name}=VALUE")
    return caller.environ()[name]


def _bad(message: str, hint: str = "write NAME=VALUE, or NAME for its value here") -> Failure:
    return Failure("bad_variable", message, hint=hint)
