"""Seeds named on the command line, where "-" is standard input or output."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from git_teleport import disk
from git_teleport.cli import ui
from git_teleport.errors import Failure, Refusal
from git_teleport.stores.base import reported

force = click.option("-f", "--force", is_flag=True, help="Replace FILE even if it is not a bundle.")


def read_seed(name: str) -> Iterator[bytes]:
    if name == "-":
        if sys.stdin.isatty():
            raise click.UsageError("'-' reads a seed from standard input, which is a terminal")
        yield from reported(disk.read_chunks(sys.stdin.buffer), ui.progress, "Reading", None)
        return
    try:
        with open(name, "rb") as file:
            size = Path(name).stat().st_size or None
            yield from reported(disk.read_chunks(file), ui.progress, "Reading", size)
    except (FileNotFoundError, IsADirectoryError):
        raise Failure(
            "not_found",
            f"there is no file '{name}'",
            hint="name a file that 'git seed create' wrote",
        ) from None


def check_destination(name: str, *, force: bool) -> None:
    path = Path(name)
    if name == "-":
        if ui.output.json:
            raise click.UsageError("--json and '-' would both write to standard output")
        if sys.stdout.isatty():
            raise click.UsageError("a seed is binary; redirect standard output, or name a file")
        ui.output.stdout_is_taken = True
    elif path.is_dir():
        raise click.UsageError(f"'{name}' is a directory; name a file in it")
    elif path.is_file() and not force:
        with open(path, "rb") as file:
            start = file.read(16)
        if start and not start.endswith(b" git bundle\n"):
            raise Refusal(
                "exists",
                f"'{name}' exists and is not a bundle",
                hint="choose another name, or add --force",
            )


def write_seed_file(name: str, chunks: Iterable[bytes]) -> None:
    path = Path(name)
    if name == "-":
        sys.stdout.buffer.writelines(chunks)
    elif path.exists() and not path.is_file():  # a pipe or a device
        with open(path, "wb") as file:
            file.writelines(chunks)
    else:
        with disk.replacing(path.resolve(), durable=False) as replacement:
            replacement.writelines(chunks)
