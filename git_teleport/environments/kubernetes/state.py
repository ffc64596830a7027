"""What the cluster says of one Job: why it waits, or how it ended."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from git_teleport.environments.kubernetes.manifests import (
    JOB_CONTAINER,
    JOB_LABEL,
    KEEPER_CONTAINER,
    WORK,
)
from git_teleport.model.result import LOST, Result
from git_teleport.model.status import Status
from git_teleport.runner.pod import layout
from git_teleport.shapes import Json

Events = Callable[[str], list[Json]]  # those that match a field selector
_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_FOR_GOOD = re.compile("not found|denied|unauthorized|manifest unknown|NeverPull|Invalid", re.I)
_DISRUPTIONS = {
    "PreemptionByScheduler": ("preempted", "its Pod was preempted"),
    "DeletionByTaintManager": ("node_failure", "its node failed"),
    "DeletionByPodGC": ("node_failure", "its node is gone"),
}
# The scheduler's ways to say that a node would do were it not busy, or that a volume is being made.
_IN_TIME = re.compile("No preemption victims|preemptionPolicy|unbound immediate")
_KUBELETS_REASONS = ("DeadlineExceeded", "Evicted")
_VOLUME_TROUBLE = ("FailedMount", "FailedAttach")
_SCALE_UPS = ("TriggeredScaleUp", "Nominated")  # of the cluster autoscaler, and of Karpenter
_SCALES = {"": 1.0, "m": 1e-3} | {
    letter + binary: float(1024 if binary else 1000) ** power
    for power, letter in enumerate("KMGTPE", 1)
    for binary in ("", "i")
}


class Obstacle(NamedTuple):
    """What keeps a Pod from starting."""

    message: str
    reason: str | None = None  # of the job's failure, should it last; None if waiting mends it
    is_final: bool = False


class JobReport(NamedTuple):
    job: Json  # empty if it is gone
    pod: Json  # likewise, or if it has none yet

    @classmethod
    def among(cls, objects: list[Json], job_id: str) -> "JobReport":
        own = [each for each in objects if each["metadata"]["labels"].get(JOB_LABEL) == job_id]
        job = next((each for each in own if each["kind"] == "Job"), {})
        reports = (cls(job, each) for each in own if each["kind"] == "Pod")
        present = (r for r in reports if r._exit().get("exitCode") != layout.STEPPED_ASIDE)
        return next(present, cls(job, {}))

    @property
    def pod_name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def job_id(self) -> str:
        return str(self.pod["metadata"]["labels"][JOB_LABEL])

    @property
    def claim(self) -> str | None:
        [work] = (v for v in self.job["spec"]["template"]["spec"]["volumes"] if v["name"] == WORK)
        name: str | None = work.get("persistentVolumeClaim", {}).get("claimName")
        return name

    def runs(self, container: str) -> bool:
        return "running" in self._state(container) and not self._has_pod_ended

    @property
    def has_begun(self) -> bool:
        """Whether the job's own program has run."""
        ran = self._exit() and not self._failed_start()
        return bool(ran or "running" in self._state(JOB_CONTAINER))

    @property
    def may_have_run(self) -> bool:
        return self.has_begun or bool(not self.pod and self.job.get("status", {}).get("failed"))

    @property
    def is_over(self) -> bool:
        """Whether it is to have no Pod that runs, now or later."""
        is_held = self.job and self.job["spec"].get("parallelism") == 0
        has_ended = _condition(self.job, "Complete", "Failed") or self._has_pod_ended
        return bool(not self.job or is_held or has_ended or self._failed_start())

    @property
    def entrance(self) -> str | None:
        """The container through which the job can be followed now."""
        if self._exit(KEEPER_CONTAINER):
            return JOB_CONTAINER if self.runs(JOB_CONTAINER) else None
        return KEEPER_CONTAINER if self.has_begun and self.runs(KEEPER_CONTAINER) else None

    @property
    def keepers_exit(self) -> int | None:
        return self._exit(KEEPER_CONTAINER).get("exitCode")

    def cause(self, events: Events = lambda _: []) -> Result | None:
        """Of an ending that was not the command's doing.

        When a kubelet stops a Pod, only an event says why until every container has ended.
        """
        status = self.pod.get("status", {})
        if self.pod and not status.get("reason"):
            said = (e for e in self._events(events) if e["reason"] in _KUBELETS_REASONS)
            status = next(said, status)
        failure = _condition(self.job, "FailureTarget", "Failed")
        disruption = _condition(self.pod, "DisruptionTarget")
        if self.job and self.job["spec"].get("parallelism") == 0:
            return Result(summary="its launch was never completed", reason=LOST)
        if "DeadlineExceeded" in (status.get("reason"), failure.get("reason")):
            return Result(Status.TIMED_OUT, summary="it reached its deadline", reason="deadline")
        if disruption or status.get("reason") == "Evicted":
            usual = ("evicted", "its Pod was evicted")
            reason, what = _DISRUPTIONS.get(disruption.get("reason", ""), usual)
            return _failed(reason, what, status.get("message") or disruption.get("message"))
        if failure.get("reason") == "PodFailurePolicy":
            return _failed("evicted", "its Pod was evicted")
        if self._exit().get("reason") == "OOMKilled":
            return _failed(layout.OUT_OF_MEMORY, "it ran out of memory")
        if status.get("phase") == "Failed" and status.get("reason"):
            return _failed("admission_refused", "its node refused it", status.get("message"))
        is_going = any("deletionTimestamp" in each.get("metadata", ()) for each in self)
        if is_going or (failure and not self.pod) or (self.pod and not self.job):
            what = "it was deleted in the cluster"
            return Result(Status.CANCELLED, summary=what, reason="deleted")
        if start := self._failed_start():
            return start
        if (ended := self._exit()).get("exitCode"):
            said = ended.get("message", "").strip().splitlines()[-1:]
            return _failed(LOST, "its runner died before the job ended", *said)
        return None

    def obstacle(self, events: Events) -> Obstacle:
        if not self.pod:
            refusals = [e for e in events("reason=FailedCreate") if _is_about(e, self.job)]
            latest = max(refusals, key=lambda each: each.get("lastTimestamp") or "", default=None)
            return _refusal(latest["message"]) if latest else Obstacle("")
        scheduling = _condition(self.pod, "PodScheduled", status="False")
        if scheduling.get("reason") == "Unschedulable":
            message = scheduling.get("message", "")
            is_queued = _IN_TIME.search(message) or any(
                each["reason"] in _SCALE_UPS for each in self._events(events)
            )
            why = message.partition(" preemption:")[0].partition(" no new claims")[0].rstrip(".")
            return Obstacle(f"no node takes it: {why}", None if is_queued else "unschedulable")
        for waiting in self._waiting():
            reason, message = waiting.get("reason", ""), waiting.get("message", "")
            if reason in _NO_IMAGE:
                is_final = bool(_FOR_GOOD.search(f"{reason} {message}"))
                return Obstacle(f"its image cannot be had: {message}", "no_image", is_final)
            if reason.startswith("CreateContainer"):
                return Obstacle(f"its container cannot be made: {message}", "start_failed")
        trouble = (e for e in self._events(events) if e["reason"].startswith(_VOLUME_TROUBLE))
        warnings = [each["message"] for each in trouble]
        return Obstacle(next(iter(warnings), scheduling.get("message", "")))

    def _events(self, events: Events) -> list[Json]:
        return [each for each in events("involvedObject.kind=Pod") if _is_about(each, self.pod)]

    def _waiting(self) -> Iterator[Json]:
        for kind in ("initContainerStatuses", "containerStatuses"):
            for each in self.pod.get("status", {}).get(kind, ()):
                yield each.get("state", {}).get("waiting", {})

    def _state(self, container: str) -> Json:
        statuses = self.pod.get("status", {}).get("containerStatuses", ())
        return next((each.get("state", {}) for each in statuses if each["name"] == container), {})

    def _exit(self, container: str = JOB_CONTAINER) -> Json:
        ended: Json = self._state(container).get("terminated", {})
        return ended

    @property
    def _has_pod_ended(self) -> bool:
        return self.pod.get("status", {}).get("phase") in ("Succeeded", "Failed")

    def _failed_start(self) -> Result | None:
        for ended in map(self._exit, (JOB_CONTAINER, KEEPER_CONTAINER)):
            said = ended.get("message", "").strip()
            is_unstarted = ended.get("reason") in ("StartError", "ContainerCannotRun")
            if ended.get("exitCode") == layout.NO_PYTHON or (is_unstarted and "exec: " in said):
                hint = "use another image, or name its Python with 'git teleport env add --python'"
                what = "its image has no Python 3.11 or later"
                return _failed("no_python", what)._replace(notes=(hint,))
            if is_unstarted or (ended.get("exitCode") == 1 and 'File "<string>"' in said):
                last = said.splitlines()[-1:]
                return _failed("start_failed", "its container could not start", *last)
        return None


def _failed(reason: str, what: str, detail: str | None = None) -> Result:
    return Result(summary=f"{what}: {detail.strip()}" if detail else what, reason=reason)


def _condition(subject: Json, *kinds: str, status: str = "True") -> Json:
    conditions = subject.get("status", {}).get("conditions") or ()
    return next((c for c in conditions if c["type"] in kinds and c["status"] == status), {})


def _is_about(event: Json, subject: Json) -> bool:
    return bool(event["involvedObject"].get("uid") == subject["metadata"]["uid"])


def _refusal(message: str) -> Obstacle:
    """A quota that is merely in use is a queue."""
    why = message.partition(" is forbidden: ")[2] or message
    if match := re.search(r"exceeded quota: .*requested: (\S+), used: \S+, limited: (\S+)", why):
        wanted, most = map(_amounts, match.groups())
        never_fits = any(amount > most.get(name, amount) for name, amount in wanted.items())
        return Obstacle(why, "quota_exceeded" if never_fits else None, never_fits)
    is_final = bool(re.search("forbidden|denied|is invalid", message)) and "unknown for" not in why
    return Obstacle(f"its Pod was refused: {why}", "admission_refused", is_final)


def _amounts(text: str) -> dict[str, float]:
    found = re.findall(r"([^,=]+)=([0-9.]+(?:e[0-9]+)?)([A-Za-z]*)", text)
    return {name: float(n) * _SCALES.get(unit.replace("k", "K"), 1) for name, n, unit in found}
