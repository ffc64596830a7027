"""Lending the user's terminal to a program that runs elsewhere, and taking it back as it was."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Protocol, TextIO

from git_teleport.cli.escapes import DETACH_KEY, Modes, replay
from git_teleport.errors import Failure
from git_teleport.model.session import Screen
from git_teleport.units import KIB

# Its input ends only if we are killed. Each line is what would then undo the program's modes.
_RESTORER = """
    trap "" HUP INT TERM; saved=$(stty -g <&2); echo
    while read -r line; do undo=$line; done
    printf %s "$undo" >&2; stty "$saved" <&2
"""


class Program(Protocol):
    def write(self, data: bytes) -> None: ...

    def resize(self, rows: int, columns: int) -> None: ...


def own_screen() -> Screen:
    terminal = next(filter(os.isatty, (0, 1, 2)), None)
    columns, rows = (0, 0) if terminal is None else os.get_terminal_size(terminal)
    usual = Screen()
    return Screen(rows or usual.rows, columns or usual.columns, os.getenv("TERM") or usual.term)


def pass_on_input(program: Program) -> None:
    def copy() -> None:
        with contextlib.suppress(Failure, OSError):  # following the output says what is wrong
            while data := _read_input():
                program.write(data)
            program.write(b"")

    threading.Thread(target=copy, daemon=True).start()


def lend(
    program: Program,
    chunks: Iterable[bytes],
    stream: TextIO,
    *,
    backlog: int = 0,
    can_detach: bool = True,
) -> bool:
    """Until the output ends, or the user detaches, which gives False. The input is a terminal.

    The first `backlog` bytes were written before we came, and only their end is shown.
    """
    modes, detached = Modes(), threading.Event()

    def show(chunk: bytes) -> None:
        stream.buffer.write(chunk)
        stream.flush()

    def resize(*_: object) -> None:
        with contextlib.suppress(Failure, OSError):
            program.resize(*own_screen()[:2])

    def press(keys: bytes) -> bool:
        keys, *after = DETACH_KEY.split(keys, 1) if can_detach else [keys]
        if keys:
            program.write(keys)
        if after:
            detached.set()
        return not after

    is_shown, undoing = stream.isatty(), b""
    with _handling(signal.SIGWINCH, resize), _raw_mode() as restorer:
        resize()
        try:
            with _reading_keys(press):
                for chunk in replay(chunks, backlog) if is_shown else chunks:
                    if detached.is_set():
                        break
                    if chunk and is_shown:
                        modes.note(chunk)
                        if undoing != modes.undoing():
                            restorer.write((undoing := modes.undoing()) + b"\n")
                    show(chunk)
        finally:
            with contextlib.suppress(OSError):
                show(undoing + (b"\r\n" if modes.is_in_mid_line else b""))
    return not detached.is_set()


@contextlib.contextmanager
def _raw_mode() -> Iterator[IO[bytes]]:
    def leave(number: int, _: object) -> None:
        sys.exit(128 + number)

    saved, pipe = termios.tcgetattr(0), subprocess.PIPE
    with (
        _handling(signal.SIGTERM, leave),
        subprocess.Popen(
            ["/bin/sh", "-c", _RESTORER], bufsize=0, stdin=pipe, stdout=pipe, stderr=0
        ) as restorer,
    ):
        assert restorer.stdin and restorer.stdout
        try:
            restorer.stdout.readline()
            tty.setraw(0, termios.TCSADRAIN)  # which keeps what has been typed ahead
            yield restorer.stdin
        finally:
            with contextlib.suppress(termios.error):  # the terminal may have gone
                termios.tcsetattr(0, termios.TCSADRAIN, saved)
            restorer.kill()


@contextlib.contextmanager
def _reading_keys(press: Callable[[bytes], bool]) -> Iterator[None]:
    """What is typed after this ends is for the user's own shell."""
    ended, end = os.pipe()

    def read() -> None:
        with open(ended, "rb"), contextlib.suppress(Failure, OSError):
            while ended not in select.select([0, ended], [], [])[0]:
                if not ((keys := _read_input()) and press(keys)):
                    return

    threading.Thread(target=read, daemon=True).start()
    with open(end, "wb"):
        yield


@contextlib.contextmanager
def _handling(number: int, handler: Callable[[int, object], None]) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def _read_input() -> bytes:
    while True:
        try:
            return os.read(0, 256 * KIB)
        except BlockingIOError:  # another program has left it so
            select.select([0], [], [])
