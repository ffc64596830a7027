"""What a command's three streams are joined to: pipes, or a terminal of its own."""

import contextlib
import fcntl
import os
import selectors
import signal
import subprocess
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator
from typing import Any

from git_teleport import disk
from git_teleport.model.events import Input, Resize, bytes_of
from git_teleport.model.session import Screen
from git_teleport.runner.mailbox import Mailbox
from git_teleport.runner.output import on_stream

_POLL = 0.025  # for input that another machine leaves
_LULL = 0.02
_END_OF_INPUT = b"\x04"
_IUTF8 = 0x4000  # so that backspace takes a whole character; `termios` lacks the name


class Wiring(contextlib.ExitStack):
    """Start the command with `options`, then `connect`. `write` gets no bytes at a lull."""

    def __init__(
        self,
        write: Callable[[bytes], None],
        takes_input: bool,
        screen: Screen | None,
        group: int,
        *,
        is_relayed: bool = False,
    ) -> None:
        """`is_relayed` if the command only passes all on to a terminal elsewhere."""
        super().__init__()
        self._is_relayed = is_relayed
        self._write, self._is_terminal = write, bool(screen)
        self._outputs = self.enter_context(selectors.DefaultSelector())
        self._theirs = self.enter_context(contextlib.ExitStack())
        self._input: int | None = None
        self._closed_at = 0.0
        self._is_flowing = False
        self.options = self._terminal(screen) if screen else self._pipes(takes_input, group)

    def connect(self, controls: Mailbox) -> None:
        self._theirs.close()
        if self._input is not None:
            self.enter_context(self._feeding(self._input, controls))

    def copy(self, seconds: float) -> bool:
        """Whether there was any output within that time."""
        if not self._outputs.get_map():  # so the command is most likely exiting
            time.sleep(min(seconds, 0.001 + time.monotonic() - self._closed_at))
            return False
        awaits_lull = self._is_flowing and seconds >= _LULL
        ready = self._outputs.select(_LULL if awaits_lull else seconds)
        if awaits_lull and not ready:
            self._is_flowing = False
            self._write(b"")
        chunks = [(key, _read(key.fd)) for key, _ in ready]
        # Streams are reported in the order in which they filled. This takes ours off that list.
        self._outputs.select(0)
        for key, chunk in chunks:
            if chunk:
                self._is_flowing = True
                self._write(on_stream(chunk, is_stderr=key.data))
            else:
                self._outputs.unregister(key.fd)
                self._closed_at = time.monotonic()
        return bool(ready)

    def _pipes(self, takes_input: bool, group: int) -> dict[str, Any]:
        options = {"stdin": subprocess.DEVNULL, "process_group": group}
        if takes_input:
            options["stdin"], self._input = os.pipe()
            self._theirs.callback(os.close, options["stdin"])
        for name in ("stdout", "stderr"):
            ours, options[name] = os.pipe()
            self._add_output(ours, options[name], is_stderr=name == "stderr")
        return options

    def _terminal(self, screen: Screen) -> dict[str, Any]:
        ours, theirs = os.openpty()
        termios.tcsetwinsize(ours, (screen.rows, screen.columns))
        modes = termios.tcgetattr(theirs)
        modes[0] |= _IUTF8
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
        if self._is_relayed:  # or keys that come early would be echoed and edited twice
            tty.setraw(theirs)
        self._add_output(ours, theirs, is_stderr=False)
        self._input = os.dup(ours)
        return dict.fromkeys(("stdin", "stdout", "stderr"), theirs) | {
            "start_new_session": True,
            "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        }

    def _add_output(self, ours: int, theirs: int, *, is_stderr: bool) -> None:
        self.callback(os.close, ours)
        self._theirs.callback(os.close, theirs)
        self._outputs.register(ours, selectors.EVENT_READ, is_stderr)

    @contextlib.contextmanager
    def _feeding(self, descriptor: int, controls: Mailbox) -> Iterator[None]:
        """In a thread, since the command may not be reading."""
        done = threading.Event()
        feeder = threading.Thread(target=self._feed, args=(descriptor, controls, done), daemon=True)
        feeder.start()
        try:
            yield
        finally:
            done.set()
            controls.bell.ring()
            feeder.join(_POLL)

    def _feed(self, descriptor: int, controls: Mailbox, done: threading.Event) -> None:
        with (
            contextlib.suppress(OSError),
            open(descriptor, "wb") as stdin,
            controls.bell.listening() as sleep,
        ):
            last, has_ended = b"\n", False
            while not done.is_set():
                for control in controls.take(Input, Resize):
                    match control:
                        case Input("") if not self._is_terminal:
                            return
                        case Input(text):
                            # In the middle of a line, the first only passes that line on.
                            end = _END_OF_INPUT * (1 if last[-1:] in b"\r\n\x04" else 2)
                            stdin.write(last := bytes_of(text) or end)
                            stdin.flush()
                            has_ended = not text
                        case Resize(rows, columns) if self._is_terminal:
                            _resize(descriptor, (rows, columns), self._is_relayed)
                sleep(_POLL)
                # A prompt for a password discards what came before it, the end included.
                if has_ended and _hides_a_line(descriptor):
                    os.write(descriptor, _END_OF_INPUT)


def _hides_a_line(terminal: int) -> bool:
    with contextlib.suppress(termios.error):
        modes: int = termios.tcgetattr(terminal)[3]
        return modes & (termios.ICANON | termios.ECHO) == termios.ICANON
    return False


def _resize(terminal: int, size: tuple[int, int], is_relayed: bool) -> None:
    """Also to the size that it has, a program is asked to draw its screen again."""
    if is_relayed and termios.tcgetwinsize(terminal) == size:  # only a change is passed on
        termios.tcsetwinsize(terminal, (size[0] + 1, size[1]))
        time.sleep(0.1)
    if termios.tcgetwinsize(terminal) != size:
        termios.tcsetwinsize(terminal, size)
        return
    with contextlib.suppress(OSError):
        if (foreground := os.tcgetpgrp(terminal)) > 0:
            os.killpg(foreground, signal.SIGWINCH)


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, disk.CHUNK_SIZE)
    except OSError:  # as a terminal ends on Linux
        return b""
