"""The way to a job in a cluster: through its Pod while there is one, and then through a desk."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Callable, Generator, Iterator

from git_teleport.environments.channel import Channel, Report, Waiting
from git_teleport.environments.kubernetes.cluster import Cluster, Vigil
from git_teleport.environments.kubernetes.hosts import PodHost
from git_teleport.environments.kubernetes.manifests import job_name
from git_teleport.environments.kubernetes.state import JobReport
from git_teleport.errors import Failure, NotFound
from git_teleport.model.events import Control
from git_teleport.model.result import LOST, Result
from git_teleport.runner.folder import jobs_home
from git_teleport.runner.pod.layout import EXPIRED, SIGNALLED

_STATUS_LAGS = 20  # seconds behind what has happened in a Pod, at most
_EXPIRED = Result(summary="it ended, but its result was not collected in time", reason="expired")


class PodChannel(Channel):
    """`host` gives the one in a report's Pod, or for None a desk."""

    def __init__(
        self, cluster: Cluster, job_id: str, host: Callable[[JobReport | None], PodHost]
    ) -> None:
        self._cluster, self._id, self._host = cluster, job_id, host
        self._parcel = jobs_home() / job_id / "parcel"  # if it was too large to go ahead
        self._offset = 0
        self._inner: Channel | None = None
        self._turn = threading.RLock()  # so that controls keep their order
        self._undelivered: dict[str, tuple[Control, Callable[[str], None]]] = {}
        self._listener: Channel | None = None  # `_inner`, once it has been sent those
        self._cancelled = threading.Event()

    def receive(self, offset: int) -> Iterator[Report]:
        self._offset, lost_at = offset, None
        vigil = Vigil(self._cluster, self._id)
        while True:
            is_cancelled = self._cancelled.is_set()
            report = vigil.report(is_urgent=is_cancelled or bool(lost_at))
            if report.entrance:
                try:
                    self._hand_over_parcel(host := self._host(report))
                    result = yield from self._relayed(host)
                except Failure as failure:
                    # The Pod may have ended, or have stepped aside for another.
                    lost_at = lost_at if lost_at and not self._inner else time.monotonic()
                    self.close()
                    if failure.code == "forbidden" or time.monotonic() > lost_at + _STATUS_LAGS:
                        raise
                    time.sleep(0.5)
                    continue
                yield self._because(host, result, self._awaited_cause(result))
                return
            why, ending = ("", None) if report.is_over else vigil.hindrance(report)
            if is_cancelled and not (report.has_begun or report.is_over):
                ending = Result.of_early_cancellation()
            if ending or report.is_over:
                yield (yield from self._without_pod(report, ending))
                return
            if not report.has_begun:
                yield Waiting(why)
            lost_at = None
            (time.sleep if is_cancelled else self._cancelled.wait)(vigil.pause)

    def send(self, control: Control, name: str, delivered: Callable[[str], None]) -> None:
        with self._turn:
            self._undelivered[name] = control, delivered
            if listener := self._listener:
                with contextlib.suppress(Failure):  # the next connection has it
                    listener.send(control, name, self._delivered)

    def cancel(self) -> None:
        self._cancelled.set()
        if inner := self._inner:
            inner.cancel()

    def acknowledge(self, *, is_stored: bool) -> None:
        self._parcel.unlink(missing_ok=True)
        if self._inner:
            with contextlib.suppress(Failure):
                self._inner.acknowledge(is_stored=is_stored)
        self._cluster.delete([job_name(self._id)])

    def close(self) -> None:
        inner, self._inner, self._listener = self._inner, None, None
        if inner:
            inner.close()

    def _relayed(self, host: PodHost) -> Generator[Report, None, Result]:
        self._inner = inner = host.connect(self._id, interactive=False)
        catch_up = contextvars.copy_context().run
        threading.Thread(target=catch_up, args=(self._catch_up, inner), daemon=True).start()
        for each in inner.receive(self._offset):
            if isinstance(each, Result):
                return each
            if isinstance(each, Waiting) and each.reason is None:
                self._parcel.unlink(missing_ok=True)
            self._offset += len(each) if isinstance(each, bytes) else 0
            yield each
        raise Failure("unreachable", f"job {self._id} was cut off before its result")

    def _catch_up(self, inner: Channel) -> None:
        """With what was said while there was no connection."""
        with contextlib.suppress(Failure), self._turn:
            if self._cancelled.is_set():
                inner.cancel()
            for name, (control, _) in list(self._undelivered.items()):
                inner.send(control, name, self._delivered)
            self._listener = inner

    def _delivered(self, name: str) -> None:
        if found := self._undelivered.pop(name, None):
            found[1](name)

    def _hand_over_parcel(self, host: PodHost) -> None:
        if self._parcel.exists():
            with open(self._parcel, "rb") as file:
                size = str(self._parcel.stat().st_size)
                host.shell.perform("receive", self._id, size, stream=file)

    def _without_pod(
        self, report: JobReport, ending: Result | None
    ) -> Generator[Report, None, Result]:
        cause = ending or report.cause()
        if self._cluster.settings.volume:
            try:
                result = yield from self._relayed(desk := self._host(None))
                return self._because(desk, result, cause)
            except Failure:
                if not ending:  # so it may have run, and the volume has what it left
                    raise
        elif not report.job or report.keepers_exit == 0:
            raise self.missing()
        elif report.keepers_exit == EXPIRED:
            return _EXPIRED
        result = cause or Result(summary="its Pod is gone", reason=LOST)
        if ending or not report.may_have_run:
            return result
        return result._replace(notes=("with no volume claim, its changes went with its Pod",))

    def missing(self) -> NotFound:
        hint = "it was collected by another machine, has expired, or was deleted"
        return NotFound(f"{self._cluster.kubectl.where} has no job {self._id}", hint=hint)

    def _awaited_cause(self, result: Result) -> Result | None:
        vigil, deadline = Vigil(self._cluster, self._id), time.monotonic() + _STATUS_LAGS
        with contextlib.suppress(Failure):
            while result.reason in (LOST, SIGNALLED) and time.monotonic() < deadline:
                if cause := vigil.report(is_urgent=True).cause(vigil.events):
                    return cause
                time.sleep(vigil.pause)
        return None

    def _because(self, host: PodHost, own: Result, cause: Result | None) -> Result:
        """In a Pod, every signal looks the same, and so does every sudden death."""
        if not cause or own.reason not in (LOST, SIGNALLED):
            return own
        if cause.reason == LOST and own.reason == SIGNALLED:
            return own
        with contextlib.suppress(Failure):  # for other machines, which will find no Job
            host.shell.perform("explain", self._id, cause.status, cause.reason or "", cause.summary)
        own = own._replace(status=cause.status, reason=cause.reason, summary=cause.summary)
        return own._replace(notes=(*own.notes, *cause.notes))
