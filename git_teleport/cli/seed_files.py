"""Seeds named on the command line, where "-" is standard input or output."""

import sys
from collections.abc import Iterator
from typing import BinaryIO

import click

from git_teleport.cli import ui
from git_teleport.session.seed_file import SeedFile

force = click.option("-f", "--force", is_flag=True, help="Replace FILE even if it is not a bundle.")


def source(name: str) -> str | BinaryIO:
    if name == "-" and sys.stdin.isatty():
        raise click.UsageError("'-' reads a seed from standard input, which is a terminal")
    return sys.stdin.buffer if name == "-" else name


def destination(name: str) -> str | BinaryIO:
    if name != "-":
        return name
    if ui.output.json:
        raise click.UsageError("--json and '-' would both write to standard output")
    if sys.stdout.isatty():
        raise click.UsageError("a seed is binary; redirect standard output, or name a file")
    ui.output.stdout_is_taken = True
    return sys.stdout.buffer


def read_seed(name: str) -> Iterator[bytes]:
    return SeedFile(source(name)).chunks(ui.progress)
