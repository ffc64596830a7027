"""Handing a batch to a cluster, so that its Pods need nothing more from this machine."""

from pathlib import Path

from git_teleport import shapes
from git_teleport.environments.batch import Batch, Cargo
from git_teleport.environments.kubernetes import manifests
from git_teleport.environments.kubernetes.cluster import Cluster
from git_teleport.environments.kubernetes.manifests import SecretFile, in_parts, job_name
from git_teleport.environments.view_files import ViewFiles
from git_teleport.errors import Failure
from git_teleport.runner.folder import jobs_home, share
from git_teleport.runner.pod import parcel
from git_teleport.runner.provisions import Provisions
from git_teleport.seed.assemble import Thinness
from git_teleport.stores.base import file_digest
from git_teleport.units import MIB, format_size

LARGEST_IN_SECRETS = 8 * MIB  # a cluster's database is small, and shared


def refuse_impossible(batch: Batch, *, has_volume: bool) -> None:
    context = batch.specs[0].context
    if context.no_network:
        hint = "leave out --no-network, and select the Pod's labels in a NetworkPolicy"
        raise Failure("unsupported", "a Pod's network is the cluster's to turn off", hint=hint)
    if context.after and not has_volume:
        hint = "give it one with 'git teleport env add ENV --volume CLAIM'"
        raise Failure("bad_after", "with no volume, no job has another's files", hint=hint)
    if len(shapes.dumps(dict(batch.secrets))) > MIB:
        hint = "mount a Secret of your own through the Pod template"
        raise Failure("too_large", "the variables exceed the 1 MiB of a Secret", hint=hint)


def as_runner_sees(batch: Batch) -> Batch:
    """It is in the image already, and no variable is written to a volume."""
    specs = [spec.with_context(spec.context._replace(image=None)) for spec in batch.specs]
    return batch._replace(specs=specs, secrets={})


def rehearse(cluster: Cluster, batch: Batch) -> None:
    """The cluster judges a Job, and keeps nothing."""
    spec = batch.specs[0]
    cluster.create([cluster.manifests.job(spec, spec.id, ())], "--dry-run=server")


def least_cargo(batch: Batch) -> Cargo:
    """For a volume that has all of the history."""
    return Cargo(batch.work(Thinness(since=tuple(batch.captured.snapshot.commits))))


class Parcel:
    """For Pods that start from nothing."""

    def __init__(self, batch: Batch) -> None:
        self._view = ViewFiles(batch, "a new Pod", lambda _: False)
        batch = batch._replace(captured=batch.captured.without_tags())
        self.cargo = Cargo(batch.work(Thinness(remote=batch.from_source)))

    def write(self, batch: Batch, provisions: Provisions) -> Path:
        contents: dict[str, Path | bytes] = {"seed": self.cargo.work.path}

        def put(path: Path) -> str:
            name = f"file_{file_digest(path)}"
            share(path.resolve(), kept := batch.scratch / f"{len(contents)}-{name}")
            contents[f"arrivals/{name}"] = kept
            return name

        for spec in self._view.send(as_runner_sees(batch).specs, put):
            contents[f"specs/{spec.id}"] = shapes.dumps(spec)
        contents["provisions"] = shapes.dumps(provisions)
        if batch.conversation:
            from git_teleport.agents.conversation import repack_for_any_python

            repack_for_any_python(batch.conversation, plain := batch.scratch / "for-any-python")
            contents["conversation"] = plain
        parcel.write(path := batch.scratch / "parcel", contents)
        return path


def hold(cluster: Cluster, batch: Batch, work: Path | None) -> list[str]:
    """`work` is a parcel; without one, the volume has it and our code. Returns the Jobs' names."""
    launch = batch.specs[0].id
    owner, given = job_name(launch), list[SecretFile]()
    if batch.secrets:
        given.append(
            SecretFile(f"{owner}-variables", "variables", shapes.dumps(dict(batch.secrets)))
        )
    if work:
        given += cluster.manifests.code(owner)
        if (size := work.stat().st_size) <= LARGEST_IN_SECRETS:
            given += in_parts(owner, "parcel", work.read_bytes())
        else:
            for spec in batch.specs:
                share(work, jobs_home() / spec.id / "parcel")
            batch.warn(
                f"the work has {format_size(size)}, too much for Secrets, so this machine must "
                "stay on until it has started; a --volume, or --scope squashed, would avoid that"
            )
    cluster.hold([cluster.manifests.job(spec, launch, given) for spec in batch.specs], given)
    return [manifests.job_name(spec.id) for spec in batch.specs]
