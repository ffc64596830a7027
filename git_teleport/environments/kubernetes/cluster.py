"""One namespace: making Jobs there, and waiting for their Pods."""

import contextlib
import functools
import json
import threading
import time
from collections.abc import Sequence

from git_teleport.environments.kubernetes.kubectl import Kubectl
from git_teleport.environments.kubernetes.manifests import (
    JOB_LABEL,
    LAUNCH_LABEL,
    Manifests,
    SecretFile,
)
from git_teleport.environments.kubernetes.settings import ClusterSettings
from git_teleport.environments.kubernetes.state import JobReport
from git_teleport.environments.kubernetes.template import read_template
from git_teleport.errors import Failure
from git_teleport.model.result import Result
from git_teleport.shapes import Json

_SOONEST, _LATEST = 0.2, 15.0  # seconds between questions
_USUAL_START = 3.0  # before which events are not asked for
# One supervisor follows all the jobs of a launch, and they share what it hears.
_heard: dict[tuple[Kubectl, tuple[str, ...]], tuple[float, list[Json]]] = {}
_asking = threading.Lock()


class Cluster:
    def __init__(self, kubectl: Kubectl, settings: ClusterSettings) -> None:
        self.kubectl, self.settings = kubectl, settings

    @functools.cached_property
    def manifests(self) -> Manifests:
        return Manifests(self.settings, read_template(self.settings.template, self.kubectl))

    def create(self, jobs: list[Json], *options: str) -> list[Json]:
        validate = "strict" if self.settings.template else "false"
        return self.kubectl.create(jobs, f"--validate={validate}", *options)

    def hold(self, jobs: list[Json], given: Sequence[SecretFile]) -> None:
        """Jobs come first, so that no Secret is ever without an owner."""
        try:
            owners = self.create(jobs)
            if given:
                self.kubectl.create([each.manifest(owners) for each in given], "--validate=false")
        except BaseException:
            with contextlib.suppress(Failure):
                self.delete([job["metadata"]["name"] for job in jobs])
            raise

    def release(self, names: Sequence[str], patch: Json) -> None:
        self.kubectl.run("patch", "jobs", *names, "--type=merge", f"--patch={json.dumps(patch)}")

    def delete(self, names: Sequence[str]) -> None:
        self.kubectl.run("delete", "jobs", *names, "--ignore-not-found", "--wait=false")

    def report(self, job_id: str) -> JobReport:
        return Vigil(self, job_id).report()

    def get(self, *arguments: str, since: float | None = None) -> list[Json]:
        """Any answer will do that was asked for after `since`."""
        if since is None:
            return self.kubectl.objects("get", *arguments)
        with _asking:
            now, key = time.monotonic(), (self.kubectl, arguments)
            for old in [k for k, (asked_at, _) in _heard.items() if asked_at < now - _LATEST]:
                del _heard[old]
            if key not in _heard or _heard[key][0] <= since:
                _heard[key] = now, self.kubectl.objects("get", *arguments)
            return _heard[key][1]


class Vigil:
    """Asks after one Job, ever less often, and less still of a cluster that is slow to answer."""

    def __init__(self, cluster: Cluster, job_id: str) -> None:
        self._cluster, self._id, self._selector = cluster, job_id, f"{JOB_LABEL}={job_id}"
        self._began = self._asked_at = self._stuck_at = time.monotonic()
        self._stuck_as: str | None = None
        self._answered_in = 0.0

    @property
    def pause(self) -> float:
        usual = (time.monotonic() - self._began) / 10
        return min(max(usual, 2 * self._answered_in, _SOONEST), _LATEST)

    def report(self, *, is_urgent: bool = False) -> JobReport:
        now = time.monotonic()
        since = now if is_urgent else self._asked_at
        is_shared = self._selector.startswith(LAUNCH_LABEL)
        found = self._cluster.get(
            "jobs,pods", f"--selector={self._selector}", since=since if is_shared else None
        )
        self._asked_at = time.monotonic()
        self._answered_in = self._asked_at - now
        report = JobReport.among(found, self._id)
        if launch := report.job and report.job["metadata"]["labels"].get(LAUNCH_LABEL):
            self._selector = f"{LAUNCH_LABEL}={launch}"
        return report

    def events(self, selector: str) -> list[Json]:
        if (now := time.monotonic()) - self._began < _USUAL_START:
            return []
        since = now - max(self.pause, 1)
        return self._cluster.get("events", f"--field-selector={selector}", since=since)

    def hindrance(self, report: JobReport) -> tuple[str, Result | None]:
        """Why it waits, and its ending if there is no point in that."""
        now, obstacle = time.monotonic(), report.obstacle(self.events)
        if obstacle.reason != self._stuck_as:
            self._stuck_as, self._stuck_at = obstacle.reason, now
        patience = max(self._cluster.settings.patience, _USUAL_START)
        if obstacle.is_final or (obstacle.reason and now - self._stuck_at >= patience):
            return obstacle.message, Result(summary=obstacle.message, reason=obstacle.reason)
        return obstacle.message, None
