"""Ports of this machine's loopback that lead to those of the machine where a job runs."""

import contextlib
import contextvars
import functools
import os
import re
import socket
import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple

from git_teleport.environments.base import Environment
from git_teleport.environments.link import HostLink
from git_teleport.errors import Failure
from git_teleport.progress import Warn
from git_teleport.runner.frames import Hangup
from git_teleport.runner.guest import own_network
from git_teleport.runner.tunnel import Tunnel

_LOOPBACK = "127.0.0.1"


class Port(NamedTuple):
    here: int
    there: int

    @classmethod
    def parse(cls, text: str | int) -> "Port":
        match = re.fullmatch(r"(?:([0-9]{1,5}):)?([0-9]{1,5})", str(text))
        if match and all(0 < int(each) < 1 << 16 for each in match.groups("1")):
            return cls(int(match[1] or match[2]), int(match[2]))
        raise Failure("usage", f"'{text}' is not a port", hint="write PORT or LOCAL_PORT:PORT")

    def listen(self) -> socket.socket:
        try:
            return socket.create_server((_LOOPBACK, self.here))
        except OSError as error:
            raise Failure(
                "port_taken",
                f"port {self.here} cannot be opened here: {os.strerror(error.errno or 0)}",
                hint=f"choose another for this end, as in -L OTHER:{self.there}",
            ) from None


class Forwarding:
    """Making one refuses what could not work, so do that before a job is launched."""

    def __init__(self, ports: Iterable[str | int], environment: Environment, warn: Warn) -> None:
        self._ports, self._environment, self._warn = [*map(Port.parse, ports)], environment, warn
        environment.require_entrance("forward a port")
        with contextlib.ExitStack() as trial:
            for port in self._ports:
                if environment.abilities.is_remote or port.here != port.there:
                    trial.enter_context(port.listen())
        self._job_id, self._is_closed = "", False
        self._link: HostLink | None = None
        self._tunnel: Tunnel | None = None
        self._listeners: list[socket.socket] = []
        self._connecting, self._closing = threading.Lock(), threading.Lock()

    def start(self, job_id: str, *, is_queued: bool) -> None:
        """The ports are open when this returns, or for a queued job, once that runs."""
        if self._ports:
            self._job_id = job_id
            self._link = link = self._environment.enter(job_id, interactive=True)
            if is_queued:
                self._in_background(lambda: self._open(link))
            else:
                self._open(link)

    def close(self) -> None:
        with self._closing:
            self._is_closed = True
            for listener in self._listeners:
                with listener, contextlib.suppress(OSError):
                    listener.shutdown(socket.SHUT_RDWR)
            if self._link:
                self._link.abandon()

    def _open(self, link: HostLink) -> None:
        if self._connect(link) == own_network():  # the job listens on such ports itself
            self._ports = [port for port in self._ports if port.here != port.there]
        with self._closing:
            for port in () if self._is_closed else self._ports:
                self._listeners.append(listener := port.listen())
                self._in_background(functools.partial(self._accept, listener, port.there))

    def _connect(self, link: HostLink) -> object:
        network = link.answer().get("network")
        link.line.send("tunnel")
        self._tunnel = tunnel = Tunnel(link.line, None, self._warn)

        def serve() -> None:
            with contextlib.closing(link):
                tunnel.serve()
                self._tunnel = None

        self._in_background(serve)
        return network

    def _accept(self, listener: socket.socket, port: int) -> None:
        while not self._is_closed:
            connection = listener.accept()[0]
            try:
                with self._connecting:
                    if not self._tunnel:  # a connection that was lost is made again on demand
                        self._link = self._environment.enter(self._job_id, interactive=False)
                        self._connect(self._link)
                    if not (tunnel := self._tunnel):
                        raise Hangup
                tunnel.carry(connection, port)
            except Failure as failure:
                connection.close()
                self._complain(failure)

    def _in_background(self, task: Callable[[], None]) -> None:
        def run() -> None:
            try:
                task()
            except (Failure, OSError) as error:
                self._complain(Failure.of(error))

        threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()

    def _complain(self, failure: Failure) -> None:
        if not self._is_closed:
            self._warn(f"a port is not forwarded: {failure.message}")
