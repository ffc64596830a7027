"""The user's Pod template. kubectl reads it, so it may be in any form that kubectl takes."""

from typing import NamedTuple

from git_teleport import caller, shapes
from git_teleport.environments.kubernetes.kubectl import Kubectl
from git_teleport.errors import Failure
from git_teleport.shapes import Json
from git_teleport.units import MIB

_BLANK = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "template"}}


class _Metadata(NamedTuple):
    labels: dict[str, str] = {}  # noqa: RUF012 (never mutated)
    annotations: dict[str, str] = {}  # noqa: RUF012


class _Resources(NamedTuple):
    requests: Json = {}  # noqa: RUF012
    limits: Json = {}  # noqa: RUF012


class _Container(NamedTuple):
    """These shapes have the fields that we add to. The cluster checks the rest."""

    env: tuple[Json, ...] = ()
    volumeMounts: tuple[Json, ...] = ()
    securityContext: Json | None = None
    resources: _Resources | None = None


class _Spec(NamedTuple):
    containers: tuple[_Container, ...] = ()
    volumes: tuple[Json, ...] = ()
    securityContext: Json | None = None
    affinity: Json | None = None


class PodTemplate(NamedTuple):
    metadata: Json = {}  # noqa: RUF012 (never mutated)
    spec: Json = {}  # noqa: RUF012 (less its containers)
    container: Json = {}  # noqa: RUF012


def read_template(name: str | None, kubectl: Kubectl) -> PodTemplate:
    """A Pod, a PodTemplate or a Job, or just the `spec` and `metadata` of a Pod."""
    if not name:
        return PodTemplate()
    path = caller.path(caller.expand_user(name))
    try:
        if not path.is_file() or path.stat().st_size > MIB:
            raise ValueError("it is not a file of at most 1 MiB")
        as_patch = ("patch", "--local", "--filename=-", "--type=merge", f"--patch-file={path}")
        return _parsed(kubectl.json(*as_patch, document=_BLANK))
    except Failure as failure:
        if failure.code == "no_kubectl":
            raise
        details = failure.details
    except (ValueError, OSError) as error:
        details = [str(error)]
    hint = "give a Pod's manifest with 'git teleport env add ENV --template FILE'"
    raise Failure("bad_template", f"'{name}' is not a Pod template", hint=hint, details=details)


def _parsed(document: Json) -> PodTemplate:
    pod = document
    for key in {"PodTemplate": ["template"], "Job": ["spec", "template"]}.get(document["kind"], []):
        pod = shapes.from_json(Json, pod.get(key))
    if unknown := pod.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}:
        raise ValueError(f"a Pod has no '{min(unknown)}'; it may belong under 'spec'")
    if (kind := pod.get("kind", "Pod")) != "Pod":
        raise ValueError(f"its kind is '{kind}', not Pod, PodTemplate or Job")
    metadata = shapes.from_json(_Metadata, pod.get("metadata") or {})
    shapes.from_json(_Spec, spec := pod.get("spec") or {})
    container, *others = spec.pop("containers", None) or [{}]
    if others:
        raise ValueError("it has several containers; make the others sidecars, in initContainers")
    return PodTemplate(metadata._asdict(), spec, container)
