"""A relay on loopback that is as slow as a connection across a country."""

import contextlib
import queue
import socket
import threading
import time
from typing import NamedTuple

_UP, _DOWN = 0, 1
_BUFFERED = 0.05  # seconds of data that may wait for the wire, so that a late thread costs none


class Traffic(NamedTuple):
    connections: int = 0
    round_trips: int = 0  # one after another; those that overlap count once
    size: int = 0

    def since(self, earlier):
        return Traffic(*(now - then for now, then in zip(self, earlier, strict=True)))


class DelayLink:
    """Everything takes half of `round_trip` seconds each way, and a new connection a whole one.

    Its connections share the rate, in each direction.
    """

    def __init__(self, target_port, round_trip=0.05, bytes_per_second=50e6 / 8):
        self._target, self._round_trip, self._rate = target_port, round_trip, bytes_per_second
        self._lock = threading.Lock()
        self._free_at = [0.0, 0.0]
        self._crossings = [0, 0]  # the longest chain of them that has arrived, by direction
        self._connections = self._size = 0

    @property
    def traffic(self):
        return Traffic(self._connections, self._crossings[_DOWN] // 2, self._size)

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        _start(self._accept)
        return self

    def __exit__(self, *_):
        self._listener.close()

    def _accept(self):
        while True:
            _start(self._connect, self._listener.accept()[0])
            self._connections += 1

    def _connect(self, near):
        crossings = self._crossings[_DOWN] + 2
        time.sleep(self._round_trip)
        self._arrive(_DOWN, crossings)
        with near, socket.create_connection(("127.0.0.1", self._target)) as far:
            ways = [_start(self._carry, near, far, _UP), _start(self._carry, far, near, _DOWN)]
            for way in ways:
                way.join()

    def _carry(self, source, sink, direction):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        in_flight, data = queue.SimpleQueue(), True
        delivery = _start(self._deliver, in_flight, sink, direction)
        while data:
            data = b""
            with contextlib.suppress(OSError):
                data = source.recv(1 << 16)
            with self._lock:
                self._size += len(data)
                sent = max(self._free_at[direction], time.monotonic()) + len(data) / self._rate
                self._free_at[direction] = sent
            in_flight.put((sent + self._round_trip / 2, data, self._crossings[1 - direction] + 1))
            time.sleep(max(0, sent - _BUFFERED - time.monotonic()))
        delivery.join()

    def _deliver(self, in_flight, sink, direction):
        for arrival, data, crossings in iter(in_flight.get, None):
            time.sleep(max(0, arrival - time.monotonic()))
            if not data:
                break
            self._arrive(direction, crossings)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    def _arrive(self, direction, crossings):
        with self._lock:
            self._crossings[direction] = max(self._crossings[direction], crossings)


def _start(function, *arguments):
    def until_it_is_cut():
        with contextlib.suppress(OSError):
            function(*arguments)

    thread = threading.Thread(target=until_it_is_cut, daemon=True)
    thread.start()
    return thread
