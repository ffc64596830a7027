"""The write-only variables of a job, as users give them. No message quotes a value."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from git_teleport.errors import Failure
from git_teleport.units import KIB, MIB

MAX_VALUE_SIZE = 120 * KIB  # Linux allows 128 KiB in one variable
NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_ENTRY = re.compile(
    rf"""[ \t]*(?:(?:export[ \t]+)?(?P<name>{NAME})[ \t]*(?:=(?:[ \t]++(?!\#))?+
        (?: '(?P<single>[^']*)' | "(?P<double>(?:[^"\\]|\\.)*+)"
          | (?P<bare>(?!["'])(?:[^\s]|[ \t]++(?![#\n]))*+) ))?)?
        [ \t]*(?:\#[^\n]*)?\n""",
    re.X | re.S,
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\", "$": "$"}


def gather(assignments: Iterable[str], files: Iterable[Path]) -> dict[str, str]:
    """`K=V`, or `K` for its value here. They override the files."""
    variables: dict[str, str] = {}
    for path in files:
        variables |= _read_file(path)
    for assignment in assignments:
        name, has_value, value = assignment.partition("=")
        if not re.fullmatch(NAME, name):
            raise _bad("-e was given something that does not start with a variable's name")
        variables[name] = value if has_value else _inherited(name)
        if value:
            _hide_from_ps(name, value)
    for name, value in variables.items():
        if "\0" in value or len(os.fsencode(value)) > MAX_VALUE_SIZE:
            raise _bad(f"the value of {name} has a NUL, or is larger than 120 KiB")
    return variables


def _read_file(path: Path) -> dict[str, str]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MIB + 1) + "\n"
    except UnicodeDecodeError:
        raise _bad(f"'{path}' is not UTF-8 text", "save it as UTF-8") from None
    if len(text) > MIB + 1:
        raise _bad(f"'{path}' is larger than 1 MiB", "give the job large values in files")
    variables, position = {}, 0
    while position < len(text):
        if not (entry := _ENTRY.match(text, position)):
            line = text.count("\n", 0, position) + 1
            raise _bad(f"line {line} of '{path}' is not NAME=VALUE")
        position = entry.end()
        if entry["double"] is not None:
            value = re.sub(
                r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), entry["double"]
            )
        else:
            value = entry["bare"] if entry["single"] is None else entry["single"]
        if name := entry["name"]:
            # As the bytes that the file has, whatever the locale.
            variables[name] = _inherited(name) if value is None else os.fsdecode(value.encode())
    return variables


def _hide_from_ps(name: str, value: str) -> None:
    """The keeper and the runner are forks, and would show our arguments for all their life."""
    prefix, secret = os.fsencode(f"{name}="), os.fsencode(value)
    with contextlib.suppress(OSError), open("/proc/self/mem", "r+b", buffering=0) as memory:
        start, end = map(
            int, Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[45:47]
        )
        arguments = os.pread(memory.fileno(), end - start, start)
        os.pwrite(
            memory.fileno(), arguments.replace(prefix + secret, prefix + b"*" * len(secret)), start
        )


def _inherited(name: str) -> str:
    if name not in os.environ:
        raise _bad(f"{name} is not set here", f"export it, or write {name}=VALUE")
    return os.environ[name]


def _bad(message: str, hint: str = "write NAME=VALUE, or NAME for its value here") -> Failure:
    return Failure("bad_variable", message, hint=hint)
