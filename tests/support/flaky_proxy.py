"""An HTTP proxy on loopback that fails as networks do, and records what passed through."""

import contextlib
import http.client
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Answer(NamedTuple):
    """Answer in the server's place, with a page that is not JSON."""

    status: int
    headers: tuple = ()


class CutRequest(NamedTuple):
    """Drop both connections after passing on this much of the request's body."""

    after: int = 0


class CutResponse(NamedTuple):
    """Drop the connection after this much of the answer's body; with None, before its status."""

    after: int | None = None


class Buffer(NamedTuple):
    """Pass the answer on only when it is whole."""


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    size: int


class FlakyProxy:
    """Passes everything to one server. `fault(seen)` says what goes wrong, or returns None."""

    def __init__(self, server, fault=lambda seen: None):
        self.target_port = server.port
        self.fault = fault
        self.seen = []
        self.connections = self.bytes_up = self.bytes_down = 0

    def fail(self, *faults, when=lambda seen: True):
        """Apply each fault once, in order, to the next requests that match."""
        waiting = list(faults)
        self.fault = lambda seen: waiting.pop(0) if waiting and when(seen) else None

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.proxy.connections += 1
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def log_message(self, *_):
        pass

    def relay(self):
        proxy = self.server.proxy
        size = int(self.headers.get("Content-Length", 0))
        seen = Seen(self.command, re.sub("^http://[^/]*", "", self.path), dict(self.headers), size)
        proxy.seen.append(seen)
        fault = proxy.fault(seen)
        if isinstance(fault, Answer):
            self.rfile.read(size)
            page = b"" if self.command == "HEAD" else b"<h1>The proxy says no</h1>"
            self._begin(fault.status, [*fault.headers, ("Content-Length", len(page))])
            self.wfile.write(page)
            return
        upstream = http.client.HTTPConnection("127.0.0.1", proxy.target_port, timeout=90)
        with contextlib.closing(upstream):
            is_cut = isinstance(fault, CutRequest)
            body = self._body(min(size, fault.after) if is_cut else size)
            upstream.request(seen.method, seen.path, body if size else None, seen.headers)
            if is_cut:
                self.close_connection = True
            else:
                self._pass_back(upstream.getresponse(), fault)

    do_DELETE = do_GET = do_HEAD = do_PATCH = do_POST = do_PUT = relay

    def _body(self, size):
        while size and (chunk := self.rfile.read(min(size, 1 << 16))):
            size -= len(chunk)
            self.server.proxy.bytes_up += len(chunk)
            yield chunk

    def _pass_back(self, response, fault):
        chunks = iter(lambda: response.read1(1 << 16), b"")
        if isinstance(fault, Buffer):
            chunks = list(chunks)
        if isinstance(fault, CutResponse):
            self.close_connection = True
            if fault.after is None:
                return
            chunks = [response.read(fault.after)]
        self._begin(response.status, response.getheaders())
        for chunk in chunks:
            self.server.proxy.bytes_down += len(chunk)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if response.chunked else chunk)
        if response.chunked and not self.close_connection:
            self.wfile.write(b"0\r\n\r\n")

    def _begin(self, status, headers):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, str(value))
        self.end_headers()
