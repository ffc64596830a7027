"""The questions of `setup`, put to a person at a terminal."""

import contextlib
import re
import shlex
import sys
import termios
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import click

from git_teleport.cli import ui
from git_teleport.errors import Failure
from git_teleport.integration.setup.pairing import parse_pairing
from git_teleport.stores.encryption.recipients import decoded
from git_teleport.units import counted

_LONGEST_INPUT = 1 << 16


class Interview:
    def line(self, keys: Collection[str]) -> str | None:
        if keys:
            ui.status(f"The store has sessions under {counted(len(keys), 'key')}, not known here.")
        ui.status("On a machine that is set up, 'git teleport setup --invite' prints a line.")
        return _pasted("Paste that line, or else press Enter").strip() or None

    def store(self, offer: str) -> str:
        ui.status("Where should sent work wait for your other machines?")
        ui.status("  remote:NAME-OR-URL  a git remote, encrypted, under hidden refs")
        ui.status("  https://...         a hub")
        ui.status("  PATH                a directory, such as a synced folder")
        while (answer := _answer("Store", offer)).lower() not in ("y", "yes"):
            if re.search("[/:~]", answer):
                return answer
            ui.status("A remote starts with remote:, and a directory with ~/, / or ./")
        return offer

    def folder(self, elsewhere: str) -> str:
        return _answer(f"The other machine's store is {elsewhere}. Where is that folder here?")

    def token(self, url: str) -> str:
        with _unseen():  # before the prompt: click 8.2 discards what is typed just after its own
            click.echo(f"Token for {url}: ", nl=False, err=True)
            typed = sys.stdin.buffer.readline().decode(errors="replace")
        click.echo(err=True)
        return typed

    def encrypt(self, plain_sessions: int) -> bool:
        if not plain_sessions:
            return click.confirm("Encrypt what goes into that folder?", default=True, err=True)
        ui.status("Once it is encrypted, only machines that join this one can read any of it.")
        sessions = counted(plain_sessions, "session")
        return click.confirm(f"Encrypt that folder, with the {sessions} in it?", err=True)

    def new_key(self) -> bool:
        return click.confirm("Are they other people's, so that you need a new key?", err=True)

    def plaintext(self, reason: str, folder: Path) -> bool:
        ui.status(f"{reason[0].upper()}{reason[1:]}.")
        question = f"Keep secrets in {folder}, readable only by you?"
        return click.confirm(question, default=True, err=True)

    def carry(self) -> Sequence[str]:
        while True:
            answer = _answer("Ignored files to carry, encrypted, such as .env", "none")
            if answer.lower() in ("none", "n", "no"):
                return ()
            if answer.lower() in ("y", "yes"):
                return [".env"]
            with contextlib.suppress(ValueError):  # a quote that is not closed
                return [name.rstrip(",") for name in shlex.split(answer)]

    def service(self) -> bool:
        return click.confirm("Send this repository's work in the background?", err=True)

    def aliases(self) -> bool:
        return click.confirm("Add the aliases git tp, git send and git resume?", err=True)


def read_line() -> str:
    """Never from an argument, which the shell's history and other users would see."""
    if sys.stdin.isatty():
        return _pasted("Paste the line from your other machine")
    return decoded(sys.stdin.buffer.read(_LONGEST_INPUT))


def _answer(question: str, default: str | None = None) -> str:
    return str(click.prompt(question, default=default, err=True)).strip()


def _pasted(question: str) -> str:
    """A line that was wrapped comes as several, none of which may be left for the shell."""
    text, blanks = "", 0
    with _unseen():
        click.echo(f"{question}: ", nl=False, err=True)
        while line := sys.stdin.buffer.readline().decode(errors="replace"):
            text += line
            blanks = 0 if line.strip() else blanks + 1  # a terminal makes two of each CRLF
            if not text.strip() or blanks == 2 or _is_whole(text):
                break
            if text == line:
                click.echo("\nIf there is no more of it, press Enter twice: ", nl=False, err=True)
    click.echo(err=True)
    return text


def _is_whole(text: str) -> bool:
    with contextlib.suppress(Failure):
        return bool(parse_pairing(text))
    return False


@contextlib.contextmanager
def _unseen() -> Iterator[None]:
    usual, quiet = termios.tcgetattr(sys.stdin), termios.tcgetattr(sys.stdin)
    quiet[3] &= ~termios.ECHO
    termios.tcsetattr(sys.stdin, termios.TCSADRAIN, quiet)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, usual)
