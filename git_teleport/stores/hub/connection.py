"""Requests to one hub, on a kept-alive connection, and what their failures mean."""

import contextlib
import copy
import email.utils
import os
import socket
import ssl
import time
from collections.abc import Iterator
from typing import Any, Self, TypeVar

import requests

from git_teleport import __version__, caller, shapes
from git_teleport.errors import Failure, NotFound
from git_teleport.repo.config import Config
from git_teleport.stores.hub import wire
from git_teleport.stores.hub.dialling import CONNECT_TIMEOUT, Dialled, http_timeout
from git_teleport.stores.hub.handshake import Handshake
from git_teleport.stores.hub.proxies import proxies_for
from git_teleport.stores.hub.retry import RetryPolicy, Transient, retried
from git_teleport.units import format_size

T = TypeVar("T")
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "SSL_CERT_FILE")


class LeaseLost(Failure):
    """The job is no longer this worker's, which must stop it."""


class Connection:
    """Safe to share between threads. `url` comes from `address.hub_url`."""

    def __init__(self, url: str, config: Config) -> None:
        self.url = url
        self.timeout = http_timeout(config)
        usual = RetryPolicy()
        self.policy = RetryPolicy(
            config.size("teleport.retries", usual.retries),
            config.duration("teleport.retryDelay", usual.first_delay),
        )
        self._headers = {"User-Agent": f"git-teleport/{__version__}"}
        self._handshakes: list[Handshake] = []
        self._http = requests.Session()
        self._http.trust_env = False  # or .netrc would replace the token
        self._http.proxies = proxies_for(url, config)
        self._http.verify = _authorities(config) if url.startswith("https:") else True
        self._http.mount(url, requests.adapters.HTTPAdapter(pool_maxsize=64))

    def authorize(self, token: str) -> None:
        self._headers["Authorization"] = f"Bearer {token}"

    def open(self, dialled: Dialled) -> None:
        """Go on connecting, and return at once."""
        self._handshakes.append(Handshake(self._http, self.url, dialled))

    def under_lease(self, lease: str) -> Self:
        leased = copy.copy(self)
        leased._headers = self._headers | {wire.LEASE_HEADER: lease}
        return leased

    def call(
        self, reply: type[T], method: str, path: str, body: object = None, **options: Any
    ) -> T:
        """Send JSON and read JSON, retrying. However often it is sent, it takes effect once."""
        headers = {"Idempotency-Key": os.urandom(16).hex()} if method != "GET" else {}
        if body is not None:
            headers["Content-Type"] = "application/json"
            options["data"] = _encoded(body)
        return retried(
            self.policy, lambda: self.call_once(reply, method, path, headers=headers, **options)
        )

    def call_once(self, reply: type[T], method: str, path: str, **options: Any) -> T:
        with self.exchange(method, path, **options) as response:
            return self.parse(reply, response.content)

    def parse(self, reply: type[T], document: bytes) -> T:
        try:
            return shapes.loads(reply, document)
        except ValueError as error:
            raise self.not_a_hub(f"its answer cannot be read: {error}") from None

    def not_a_hub(self, reason: str) -> Failure:
        return Failure(
            "not_a_hub",
            f"{self.url} does not answer as a hub does: {reason}",
            hint="check the URL, and any proxy or sign-in page on the way to it",
        )

    @contextlib.contextmanager
    def exchange(
        self,
        method: str,
        path: str,
        *,
        headers: dict[str, str] | None = None,
        timeout: float | None = None,
        **options: Any,
    ) -> Iterator[requests.Response]:
        """One attempt. Errors while the body is read are translated too."""
        timeout = timeout or self.timeout
        with contextlib.suppress(IndexError):
            self._handshakes.pop().finish()
        try:
            with self._http.request(
                method,
                self.url + path,
                headers=self._headers | (headers or {}),
                timeout=(min(CONNECT_TIMEOUT, self.timeout), timeout),
                allow_redirects=False,
                stream=True,
                **options,
            ) as response:
                if response.status_code >= 300:
                    raise self._refusal(response)
                yield response
        except requests.RequestException as error:
            raise self._breakdown(error) from None

    def _refusal(self, response: requests.Response) -> Failure:
        status = response.status_code
        if status < 400:
            return Failure(
                "redirected",
                f"{self.url} redirects to '{response.headers.get('Location', '')}'",
                hint="a token follows no redirect; if the hub has moved, log in at its new URL",
            )
        problem = _problem(response)
        transient = status in (408, 429) or status >= 500
        if transient and response.headers.get("x-should-retry") != "false":
            failure = Transient(
                problem.code if problem else "hub_unavailable",
                problem.message if problem else f"{self.url} answered {status} {response.reason}",
                hint=(problem and problem.hint) or "try again later",
            )
            failure.retry_after = _retry_after(response.headers.get("Retry-After", ""))
            return failure
        if not problem and status == 413:
            hint = "raise the limit on request bodies in the proxy before the hub"
            return Failure("too_large", f"{self.url} refused a request as too large", hint=hint)
        if not problem:
            return self.not_a_hub(f"{status} {response.reason}")
        if problem.code == "not_found":
            return NotFound(problem.message, hint=problem.hint)
        hint = problem.hint or "see the hub's log"
        if status in (401, 429):
            hint = f"run 'git teleport login {self.url}' with a valid token"
            if caller.environ().get("GIT_TELEPORT_TOKEN"):
                hint += ", or correct GIT_TELEPORT_TOKEN, which is used first"
        kind = LeaseLost if problem.code == "lease_lost" else Failure
        return kind(problem.code, problem.message, hint=hint, details=problem.details)

    def _breakdown(self, error: requests.RequestException) -> Failure:
        cause: BaseException = error
        while not isinstance(cause, ssl.SSLError | TimeoutError | ConnectionError) and (
            deeper := cause.__cause__ or cause.__context__
        ):
            cause = deeper
        reason = getattr(cause, "strerror", None) or str(cause)
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
            return Failure(
                "tls_error",
                f"no secure connection to {self.url}: {getattr(cause, 'verify_message', reason)}",
                hint="if a private authority signed its certificate, name that in teleport.caFile",
            )
        is_mistake = isinstance(error, ValueError) or (
            isinstance(cause, socket.gaierror) and cause.errno == socket.EAI_NONAME
        )
        route = " through the proxy" if self._http.proxies else ""
        return (Failure if is_mistake else Transient)(
            "hub_unreachable",
            f"cannot reach {self.url}{route}: {reason}",
            hint="check the URL and the network, and that the hub is running",
        )


def _encoded(body: object) -> bytes:
    document = shapes.dumps(body)
    if len(document) > wire.MAX_BODY_SIZE:
        raise Failure(
            "too_large",
            f"a hub takes at most {format_size(wire.MAX_BODY_SIZE)} of JSON at once",
            hint="put large content in a file",
        )
    return document


def _problem(response: requests.Response) -> wire.Problem | None:
    """None for a proxy's error page."""
    try:
        return shapes.loads(wire.ErrorReply, next(response.iter_content(1 << 16), b"")).error
    except ValueError:
        return None


def _retry_after(header: str) -> float | None:
    if header.isdecimal():
        return float(header)
    date = email.utils.parsedate_tz(header)
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None


def _authorities(config: Config) -> str | bool:
    named = (
        config.get("teleport.caFile"),
        *map(caller.environ().get, _CA_VARIABLES),
        config.get("http.sslCAInfo"),
    )
    for path in map(caller.path, filter(None, named)):
        if not path.exists():
            raise Failure(
                "bad_config",
                f"the certificate authorities in '{path}' cannot be found",
                hint=f"correct teleport.caFile, http.sslCAInfo or {', '.join(_CA_VARIABLES)}",
            )
        return str(path)
    system = ssl.get_default_verify_paths().openssl_cafile  # it has a company's own authority
    return system if os.path.isfile(system) else True
