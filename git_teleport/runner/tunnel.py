"""TCP connections carried over one line. Each has a window, so a slow one holds up no other."""

import contextlib
import functools
import itertools
import queue
import socket
import threading
from collections.abc import Callable

from git_teleport.progress import Warn, unheard
from git_teleport.runner.frames import Frames, Hangup
from git_teleport.units import KIB

_PIECE, _WINDOW = 64 * KIB, 32  # bytes, and pieces that may be on their way


def dial_loopback(port: int) -> socket.socket:
    return socket.create_connection(("localhost", port))


class Tunnel:
    """Only the far end can `dial`, and only a loopback, so a host cannot reach the client's."""

    def __init__(
        self, line: Frames, dial: Callable[[int], socket.socket] | None, warn: Warn = unheard
    ) -> None:
        self._line, self._dial, self._warn = line, dial, warn
        self._conduits: dict[int, _Conduit] = {}
        self._numbers = itertools.count()

    def carry(self, connection: socket.socket, port: int) -> None:
        """To that port at the far end."""
        conduit = self._add(number := next(self._numbers))
        self._line.send("open", number=number, port=port)
        conduit.start(lambda: connection)

    def serve(self) -> None:
        """Until the line is lost."""
        try:
            while True:
                frame = self._line.receive()
                data = b"".join(self._line.payload(frame))
                if frame["kind"] == "open" and self._dial:
                    dial = functools.partial(self._dial, int(frame["port"]))
                    self._add(frame["number"]).start(dial)
                elif conduit := self._conduits.get(frame.get("number", -1)):
                    match frame["kind"]:
                        case "data":
                            conduit.arriving.put(data)
                        case "taken":
                            conduit.window.release()
                        case _:
                            if frame.get("why"):
                                self._warn(str(frame["why"]))
                            conduit.abort()
        except Hangup:
            pass
        finally:
            for conduit in list(self._conduits.values()):
                conduit.abort()

    def _add(self, number: int) -> "_Conduit":
        send = functools.partial(self._line.send, number=number)
        self._conduits[number] = _Conduit(send, lambda: self._conduits.pop(number))
        return self._conduits[number]


class _Conduit:
    """One connection. Data of no bytes ends a direction, and the other may go on."""

    def __init__(self, send: Callable[..., None], forget: Callable[[], object]) -> None:
        self._send, self._forget = send, forget
        self.arriving: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.window = threading.Semaphore(_WINDOW)
        self._ended = threading.Event()  # nothing more is to be read

    def start(self, connect: Callable[[], socket.socket]) -> None:
        threading.Thread(target=self._run, args=(connect,), daemon=True).start()

    def abort(self) -> None:
        """What has arrived already is still written."""
        self._ended.set()
        self.arriving.put(b"")
        self.window.release()

    def _run(self, connect: Callable[[], socket.socket]) -> None:
        try:
            with connect() as connection:
                if connection.family != socket.AF_UNIX:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                reader = threading.Thread(target=self._read, args=(connection,), daemon=True)
                reader.start()
                self._write(connection)
                self._ended.wait()
                with contextlib.suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
                reader.join()
        except OSError as error:
            self._reset(f"the job's port cannot be reached: {error.strerror}")
        finally:
            self._forget()

    def _write(self, connection: socket.socket) -> None:
        try:
            while data := self.arriving.get():
                connection.sendall(data)
                self._send("taken")
            connection.shutdown(socket.SHUT_WR)
        except (OSError, Hangup):
            self._reset()

    def _read(self, connection: socket.socket) -> None:
        try:
            while self.window.acquire() and not self._ended.is_set():
                self._send("data", data := connection.recv(_PIECE))
                if not data:
                    self._ended.set()
        except (OSError, Hangup):
            self._reset()

    def _reset(self, why: str = "") -> None:
        self.abort()
        with contextlib.suppress(Hangup):
            self._send("reset", why=why)
