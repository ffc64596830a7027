"""Typing at a program in a real terminal."""

import contextlib
import os
import pty
import select
import subprocess
import sys
import termios
import time

_TAKE_THE_TERMINAL = "import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, descriptor):
        self._descriptor = descriptor
        self._unread = ""
        self.seen = ""

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._descriptor, (rows, columns))

    @property
    def is_raw(self):
        return not termios.tcgetattr(self._descriptor)[3] & termios.ICANON

    def expect(self, text):
        deadline = time.monotonic() + 60
        while text not in self._unread:
            assert time.monotonic() < deadline, self.seen
            if select.select([self._descriptor], [], [], 0.1)[0]:
                chunk = os.read(self._descriptor, 4096).decode(errors="replace")
                self._unread += chunk
                self.seen += chunk
        self._unread = self._unread.partition(text)[2]


@contextlib.contextmanager
def terminal(repo, *command):
    ours, theirs = pty.openpty()
    wrapped = [sys.executable, "-c", _TAKE_THE_TERMINAL, *command]
    environment = os.environ | repo.env | {"TERM": "vt100"}
    with subprocess.Popen(wrapped, stdin=theirs, cwd=repo.path, env=environment) as process:
        try:
            yield Terminal(ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
