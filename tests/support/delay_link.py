"""A relay on loopback that is as slow as a connection across a country."""

import contextlib
import queue
import socket
import threading
import time


class DelayLink:
    """Everything takes half of `round_trip` seconds each way, and a new connection a whole one."""

    def __init__(self, target_port, round_trip=0.05, bytes_per_second=50e6 / 8):
        self._target, self._round_trip, self._rate = target_port, round_trip, bytes_per_second

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        _start(self._accept)
        return self

    def __exit__(self, *_):
        self._listener.close()

    def _accept(self):
        while True:
            _start(self._connect, self._listener.accept()[0])

    def _connect(self, near):
        time.sleep(self._round_trip)
        with near, socket.create_connection(("127.0.0.1", self._target)) as far:
            ways = [_start(self._carry, near, far), _start(self._carry, far, near)]
            for way in ways:
                way.join()

    def _carry(self, source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        in_flight, data = queue.SimpleQueue(), True
        delivery = _start(self._deliver, in_flight, sink)
        while data:
            data = b""
            with contextlib.suppress(OSError):
                data = source.recv(1 << 16)
            time.sleep(len(data) / self._rate)
            in_flight.put((time.monotonic() + self._round_trip / 2, data))
        delivery.join()

    def _deliver(self, in_flight, sink):
        for arrival, data in iter(in_flight.get, None):
            time.sleep(max(0, arrival - time.monotonic()))
            if not data:
                break
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _start(function, *arguments):
    def until_it_is_cut():
        with contextlib.suppress(OSError):
            function(*arguments)

    thread = threading.Thread(target=until_it_is_cut, daemon=True)
    thread.start()
    return thread
