"""What is sent to a cluster. Unless a template says otherwise, Pods are `restricted`."""

import base64
import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from git_teleport import shapes
from git_teleport.environments.kubernetes.settings import ClusterSettings
from git_teleport.environments.kubernetes.template import PodTemplate
from git_teleport.model.job import JobSpec
from git_teleport.runner import interpreter
from git_teleport.runner.pod import layout
from git_teleport.shapes import Json
from git_teleport.units import MIB

JOB_LABEL = "git-teleport/job"  # a job's id, or a desk's name
LAUNCH_LABEL = "git-teleport/launch"
DESK_LABEL = "git-teleport/desk"
_CLAIM_LABEL = "git-teleport/claim"
JOB_CONTAINER, KEEPER_CONTAINER = "job", "keeper"
WORK = "teleport-work"  # the volume
_MANAGED = {"app.kubernetes.io/managed-by": "git-teleport"}
_UNDISTURBED = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
    "karpenter.sh/do-not-disrupt": "true",
}
_KEEPERS_RESOURCES = {
    "requests": {"cpu": "10m", "memory": "64Mi"},
    "limits": {"cpu": "1", "memory": "1Gi"},
}
_KEEPER_INHERITS = ("env", "envFrom", "imagePullPolicy", "securityContext", "volumeMounts")
_LONGEST_HOLD = 600  # seconds, as are these
_GATHERING = 60  # after a job's grace, for its changes to be gathered and collected
_DESK_IDLES, _DESK_LASTS = 60, 86400


class SecretFile(NamedTuple):
    """A Secret, which Pods see as one file."""

    name: str
    file: str
    content: bytes

    def manifest(self, owners: Sequence[Json]) -> Json:
        """The cluster deletes it along with the last of its owners."""
        references = [
            {"apiVersion": "batch/v1", "kind": "Job"}
            | {key: owner["metadata"][key] for key in ("name", "uid")}
            for owner in owners
        ]
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": self.name, "labels": _MANAGED, "ownerReferences": references},
            "immutable": True,
            "data": {self.file: base64.b64encode(self.content).decode()},
        }


def in_parts(owner: str, name: str, content: bytes) -> Iterator[SecretFile]:
    for number, start in enumerate(range(0, len(content), MIB)):
        file = f"{name}-{number:02}"
        yield SecretFile(f"{owner}-{file}", file, content[start : start + MIB])


def job_name(job_id: str) -> str:
    return f"teleport-{job_id}"


def command(python: str, *role: str) -> list[str]:
    boot = Path(layout.__file__).with_name("boot.py").read_text()
    return [python, "-I", "-c", boot, *role]


def digest(value: object) -> str:
    return hashlib.sha256(shapes.dumps(value)).hexdigest()[:16]


def held(name: str, pod: Json, **more: object) -> Json:
    """A Job that makes no Pod until it is `released`, and vanishes if that never happens."""
    spec = {"completions": 1, "parallelism": 0, "backoffLimit": 0, "template": pod}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": pod["metadata"]["labels"]},
        "spec": spec
        | more
        | {"activeDeadlineSeconds": _LONGEST_HOLD, "ttlSecondsAfterFinished": 0},
    }


def released(*, lasts: float | None = None, stays: float = 0) -> Json:
    """A patch. The Job `stays` after it has ended."""
    limits = {"activeDeadlineSeconds": lasts, "ttlSecondsAfterFinished": math.ceil(stays)}
    return {"spec": {"parallelism": 1} | limits}


DESK_RELEASE = released(lasts=_DESK_LASTS, stays=20)  # to say why, should it not start


class Manifests:
    def __init__(self, settings: ClusterSettings, template: PodTemplate) -> None:
        self._settings, self._template = settings, template
        self._sources = interpreter.sources()
        hashed = hashlib.sha256()
        for name, source in self._sources.items():
            hashed.update(b"%s\0%s\0" % (name.encode(), source))
        self._code = f"{settings.directory}/code/{hashed.hexdigest()[:16]}"

    def code(self, owner: str) -> list[SecretFile]:
        return list(in_parts(owner, "code", interpreter.archive(self._sources)))

    def job(self, spec: JobSpec, launch: str, given: Sequence[SecretFile]) -> Json:
        settings = self._settings
        image = spec.context.image or settings.image
        role = ("job", str(settings.patience), spec.id)
        own = self._container(self._template.container, JOB_CONTAINER, image, *role)
        resources = own.get("resources") or {}
        own["resources"] = resources | {
            kind: resources.get(kind, {}) | settings.resources for kind in ("requests", "limits")
        }
        holds = () if settings.volume else (str(settings.keep),)
        keeper = self._keeper(image, "keeper", spec.id, *holds)
        pod = self._pod({JOB_LABEL: spec.id, LAUNCH_LABEL: launch}, [own, keeper], given)
        needed = math.ceil(spec.context.grace or 0) + _GATHERING
        pod["spec"].setdefault("terminationGracePeriodSeconds", needed)
        aside = {"containerName": JOB_CONTAINER, "operator": "In", "values": [layout.STEPPED_ASIDE]}
        rules = [
            {"action": "Ignore", "onExitCodes": aside},
            # So that the Job tells of an eviction, whose Pod is deleted.
            {
                "action": "FailJob",
                "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
            },
        ]
        return held(job_name(spec.id), pod, podFailurePolicy={"rules": rules})

    @property
    def desk_kind(self) -> str:
        """Desks of one kind can stand in for each other."""
        return digest(self._desk_pod({}, ()))

    def desk(self, name: str, given: Sequence[SecretFile]) -> Json:
        return held(name, self._desk_pod({JOB_LABEL: name, DESK_LABEL: self.desk_kind}, given))

    def _desk_pod(self, labels: Mapping[str, str], given: Sequence[SecretFile]) -> Json:
        idles = min(self._settings.keep, _DESK_IDLES)
        pod = self._pod(labels, [self._keeper(self._settings.image, "desk", str(idles))], given)
        for only_for_jobs in ("activeDeadlineSeconds", "resourceClaims", "resources"):
            pod["spec"].pop(only_for_jobs, None)
        return pod

    def _keeper(self, image: str, *role: str) -> Json:
        like = {k: v for k, v in self._template.container.items() if k in _KEEPER_INHERITS}
        keeper = self._container(like, KEEPER_CONTAINER, image, *role)
        return keeper | {"resources": _KEEPERS_RESOURCES}

    def _container(self, base: Json, name: str, image: str, *role: str) -> Json:
        directory = self._settings.directory
        variables = {
            layout.CODE_VARIABLE: self._code,
            layout.DIRECTORY_VARIABLE: directory,
            layout.IMAGE_VARIABLE: digest(image),
        }
        mounts = {"work": directory, "shared": layout.SHARED, "given": layout.GIVEN}
        security = base.get("securityContext") or {}
        confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        return base | {
            "name": name,
            "image": image,
            "command": command(self._settings.python, *role),
            "args": [],
            "env": [*base.get("env", ()), *({"name": k, "value": v} for k, v in variables.items())],
            "volumeMounts": [
                *base.get("volumeMounts", ()),
                *({"name": f"teleport-{k}", "mountPath": str(v)} for k, v in mounts.items()),
            ],
            "securityContext": security if security.get("privileged") else confined | security,
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }

    def _pod(
        self, labels: Mapping[str, str], containers: list[Json], given: Sequence[SecretFile]
    ) -> Json:
        metadata, base, _ = self._template
        claim = self._settings.volume
        work = {"persistentVolumeClaim": {"claimName": claim}} if claim else {"emptyDir": {}}
        sources = [{"secret": {"name": each.name}} for each in given]
        volumes = [
            {"name": WORK} | work,
            {"name": "teleport-shared", "emptyDir": {"medium": "Memory"}},
            {"name": "teleport-given", "projected": {"sources": sources}},
        ]
        usual = {
            "automountServiceAccountToken": "serviceAccountName" in base,
            "enableServiceLinks": False,
        }
        spec = usual | base
        spec |= {
            "restartPolicy": "Never",
            "containers": containers,
            "volumes": [*base.get("volumes", ()), *volumes],
            "securityContext": _security(base.get("securityContext") or {}, self._template),
        }
        if claim:
            labels = {**labels, _CLAIM_LABEL: digest(claim)}
            spec["affinity"] = _together(digest(claim)) | (base.get("affinity") or {})
        return {
            "metadata": {
                "labels": metadata.get("labels", {}) | _MANAGED | dict(labels),
                "annotations": _UNDISTURBED | metadata.get("annotations", {}),
            },
            "spec": spec,
        }


def _security(asked: Json, template: PodTemplate) -> Json:
    """A template that speaks of the user is left to choose one, or to let the cluster."""
    either = asked | (template.container.get("securityContext") or {})
    usual = {
        "runAsNonRoot": either.get("runAsUser") != 0,
        "seccompProfile": {"type": "RuntimeDefault"},
        # Or each Pod would change every file's ctime, by which jobs' files are told apart.
        "fsGroupChangePolicy": "OnRootMismatch",
    }
    if not either.keys() & {"runAsUser", "runAsNonRoot"}:
        usual |= dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), 1000)
    return usual | asked


def _together(claim: str) -> Json:
    """Many volumes can be on only one node at a time."""
    term = {
        "labelSelector": {"matchLabels": {_CLAIM_LABEL: claim}},
        "topologyKey": "kubernetes.io/hostname",
    }
    preferred = [{"weight": 100, "podAffinityTerm": term}]
    return {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
