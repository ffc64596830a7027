"""What the user says about a cluster."""

import re
from typing import NamedTuple, Self

from git_teleport import units
from git_teleport.environments.definition import GPUS, IMAGE, Definition, EnvironmentSetting
from git_teleport.environments.hosted import DIRECTORY, LINK
from git_teleport.environments.shell import PYTHON
from git_teleport.errors import Failure

SETTINGS = (
    IMAGE,
    EnvironmentSetting("context", "NAME", "Kubernetes: kubectl's context."),
    EnvironmentSetting("namespace", "NAME", "Kubernetes: the namespace."),
    EnvironmentSetting("cpu", "N", "Kubernetes: how many CPUs, as in 2 or 500m.", is_per_job=True),
    EnvironmentSetting("memory", "SIZE", "Kubernetes: the memory, as in 8Gi.", is_per_job=True),
    GPUS,
    EnvironmentSetting("volume", "CLAIM", "Kubernetes: a volume claim for checkouts and results."),
    EnvironmentSetting("template", "FILE", "Kubernetes: a Pod's manifest, for all else."),
    EnvironmentSetting("keep", "DURATION", "Kubernetes: how long a Job awaits collection."),
    EnvironmentSetting("patience", "DURATION", "Kubernetes: how long a Pod may be stuck."),
    *(DIRECTORY, LINK, PYTHON),
)
_FORMS = {
    "namespace": (r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", "use lower-case letters, digits and '-'"),
    "volume": (r"[a-z0-9][a-z0-9.-]{0,252}", "name one of 'kubectl get pvc'"),
    "cpu": (r"(?=.*[1-9])([0-9]{0,5}\.?[0-9]{1,3}|[0-9]{1,8}m)", "write 2, 0.5 or 500m"),
    # Kubernetes takes "512m" for thousandths of a byte.
    "memory": (r"(?=.*[1-9])[0-9]{1,9}(\.[0-9]{1,3})?[MGT]i?", "write 512Mi or 8Gi"),
    "gpus": (r"([a-z0-9.-]+/[\w.-]+:)?[0-9]{1,4}", "write 2, or amd.com/gpu:2"),
    "directory": (r"/[^:$]*[^:$/]", "give the absolute path at which to mount the volume"),
}


class ClusterSettings(NamedTuple):
    image: str
    resources: dict[str, str]  # of the job's container
    volume: str | None
    template: str | None
    directory: str
    python: str
    keep: float
    patience: float

    @classmethod
    def of(cls, definition: Definition) -> Self:
        get = definition.get
        for name, (form, hint) in _FORMS.items():
            if (value := get(name)) and not re.fullmatch(form, value):
                raise Failure("bad_option", f"'{value}' will not do for --{name}", hint=hint)
        resources = {name: value for name in ("cpu", "memory") if (value := get(name))}
        if gpus := get("gpus"):
            kind, _, count = gpus.rpartition(":")
            resources[kind or "nvidia.com/gpu"] = count
        return cls(
            get("image") or "",
            resources,
            get("volume") or None,
            get("template") or None,
            get("directory") or "/teleport",
            get("python") or "python3",
            _seconds("keep", get("keep") or "7d"),
            _seconds("patience", get("patience") or "30s"),
        )


def _seconds(name: str, text: str) -> float:
    try:
        if (seconds := units.parse_duration(text)) < 1 << 31:
            return seconds
    except ValueError:
        pass
    raise Failure("bad_option", f"'{text}' will not do for --{name}", hint="write 90s, 12h or 7d")
