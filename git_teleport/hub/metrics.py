"""Prometheus metrics. None names a user, a session or a repository."""

import contextlib

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from sqlalchemy import func, select

from git_teleport.errors import Failure
from git_teleport.hub.state import Hub
from git_teleport.hub.storage.schema import jobs, loose_blobs, sessions, users
from git_teleport.model.status import Status

_TOTALS = {
    "sessions": ("Sessions", select(func.count()).select_from(sessions)),
    "stored_bytes": ("Bytes that count towards quotas", select(func.sum(users.c.used_bytes))),
    "jobs_queued": (
        "Jobs that wait for a worker",
        select(func.count()).where(jobs.c.lease.is_(None)),
    ),
    "jobs_running": (
        "Jobs that a worker has",
        select(func.count())
        .select_from(jobs.join(sessions))
        .where(sessions.c.status == Status.RUNNING),
    ),
    "loose_blobs": (
        "Blobs being written or deleted",
        select(func.count()).select_from(loose_blobs),
    ),
}


class Metrics:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self.requests = Counter(
            "teleport_requests",
            "Requests answered",
            ["method", "route", "status"],
            registry=self._registry,
        )
        self.seconds = Histogram(
            "teleport_request_seconds",
            "Time taken by requests, with the waiting of long polls",
            ["method", "route"],
            registry=self._registry,
        )
        self.open_requests = self._gauge("open_requests", "Requests under way, with streams")
        self._database_up = self._gauge("database_up", "Whether the database answers")
        self._totals = {name: self._gauge(name, text) for name, (text, _) in _TOTALS.items()}

    def exposition(self) -> bytes:
        is_up = False
        with contextlib.suppress(Failure), self._hub.database.reading() as db:
            for name, (_, query) in _TOTALS.items():
                self._totals[name].set(db.scalar(query) or 0)
            is_up = True
        self._database_up.set(is_up)
        return generate_latest(self._registry)

    def _gauge(self, name: str, text: str) -> Gauge:
        return Gauge(f"teleport_{name}", text, registry=self._registry)
