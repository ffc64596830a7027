"""Each job is a Kubernetes Job.

With a volume claim, a launch is as for any host, which is a desk that has the volume. Without one,
the work goes ahead in Secrets, and the Pod holds the result.
"""

import contextlib
import functools
import shlex
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from git_teleport import caller
from git_teleport.environments.base import Abilities, Environment, Unconfirmed
from git_teleport.environments.channel import Channel
from git_teleport.environments.definition import Assignment, Definition
from git_teleport.environments.kubernetes.settings import SETTINGS, ClusterSettings
from git_teleport.environments.link import HostLink
from git_teleport.errors import Failure
from git_teleport.progress import Warn
from git_teleport.repo.checkout import Checkout
from git_teleport.runner.provisions import Provisions, parse_links

if TYPE_CHECKING:
    from git_teleport.environments.batch import Batch, Cargo
    from git_teleport.environments.kubernetes.cluster import Cluster
    from git_teleport.environments.kubernetes.hosts import PodHost
    from git_teleport.environments.kubernetes.launch import Parcel
    from git_teleport.environments.kubernetes.state import JobReport
    from git_teleport.runner.job_files import Piece

_DESK_FOR_CHECK, _DESK_FOR_WORK = 30, 600  # seconds; the node may have to pull the image


class KubernetesEnvironment(Environment):
    summary = "Run each job as a Kubernetes Job, through kubectl."
    settings = SETTINGS
    abilities = Abilities(has_queue=True)

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self._settings = ClusterSettings.of(definition)
        self._provisions = Provisions(parse_links(definition.get_all("link")))
        self._is_launching = self._is_dry_run = self._is_released = False
        self._desk: PodHost | None = None  # of a launch
        self._parcel: Parcel | None = None
        self._held: list[str] = []

    @staticmethod
    def address(definition: Definition) -> str:
        return "/".join(filter(None, map(definition.get, ("context", "namespace"))))

    def pinned(self) -> list[Assignment]:
        kubectl, template = self._cluster.kubectl, self._settings.template
        found = {"context": kubectl.context, "namespace": kubectl.namespace}
        found |= {"template": str(caller.path(caller.expand_user(template)))} if template else {}
        return [Assignment(*each) for each in found.items()]

    def begin(self, checkout: Checkout, *, dry_run: bool) -> None:
        pins = (*self.pinned(), Assignment("kubeconfig", self._cluster.kubectl.config))
        self.definition = self.definition._replace(assignments=self.definition.assignments + pins)
        self._is_launching, self._is_dry_run = True, dry_run
        if self._settings.volume and self._settings.image and not dry_run:
            self._desk = self._host(None)
            self._desk.begin(checkout, dry_run=False)

    def check(self) -> list[Failure]:
        if not self._settings.image:
            hint = f"name one with 'git teleport env add {self.name} --image IMAGE'"
            return [Failure("no_image", f"'{self.name}' has no image", hint=hint)]
        try:
            if self._is_launching:
                _ = self._cluster.manifests  # which reads the template
                lacking = self._cluster.kubectl.missing_rights() if self._is_dry_run else []
                return lacking or (self._desk.check() if self._desk else [])
            with contextlib.closing(self._host(None, longest_wait=_DESK_FOR_CHECK)) as desk:
                return self._cluster.kubectl.missing_rights() or desk.check()
        except Failure as failure:
            return [failure]

    def accept(self, batch: "Batch", warn: Warn) -> None:
        from git_teleport.environments.kubernetes import launch

        launch.refuse_impossible(batch, has_volume=bool(self._settings.volume))
        if self._is_dry_run:
            launch.rehearse(self._cluster, batch)
        if self._desk:
            self._desk.accept(launch.as_runner_sees(batch), warn)
        has_gpus = any("/" in name and int(n) for name, n in self._settings.resources.items())
        if has_gpus and not self._settings.volume:
            warn("with no --volume, a Pod holds its GPUs until its result is collected")

    def pack(self, batch: "Batch") -> "Cargo":
        from git_teleport.environments.kubernetes import launch

        if self._desk:
            return self._desk.pack(batch)
        if self._settings.volume:  # so this is a dry run, which starts no desk
            return launch.least_cargo(batch)
        self._parcel = launch.Parcel(batch)
        return self._parcel.cargo

    def submit(self, batch: "Batch", cargo: "Cargo") -> int:
        from git_teleport.environments.kubernetes import launch

        sent = self._desk.submit(launch.as_runner_sees(batch), cargo) if self._desk else 0
        work = self._parcel.write(batch, self._provisions) if self._parcel else None
        self._held = launch.hold(self._cluster, batch, work)
        return work.stat().st_size if work else sent

    def release(self) -> None:
        from git_teleport.environments.kubernetes.manifests import released

        if self._desk:
            try:
                self._desk.release()
            except Unconfirmed as failure:  # but no Job has been let go
                raise Failure(failure.code, failure.message, hint="try again") from None
            self._desk.close()
        names, self._held, self._is_released = self._held, [], True
        try:
            self._cluster.release(names, released(stays=self._settings.keep))
        except Failure as failure:
            raise Unconfirmed(
                failure.code, "; ".join([failure.message, *failure.details])
            ) from None

    def connect(self, job_id: str, *, interactive: bool, inherited: Sequence[int] = ()) -> Channel:
        from git_teleport.environments.kubernetes.channel import PodChannel

        channel = PodChannel(self._cluster, job_id, self._host)
        if self._is_released or not interactive:
            return channel
        if (report := self._cluster.report(job_id)).job:
            if (claim := report.claim or "") != (self._settings.volume or ""):
                # Or a result that is on the volume would be taken for lost.
                hint = f"run 'git teleport env add {self.name} --volume {shlex.quote(claim)}'"
                raise Failure("bad_config", f"job {job_id} has another volume", hint=hint)
        elif self._settings.volume:
            self._host(None).connect(job_id, interactive=True).close()
        else:
            raise channel.missing()
        return channel

    def files(self, job_id: str, path: bytes, *, earlier: bool) -> Iterator["Piece"]:
        """With a volume a Pod ends with its job, perhaps meanwhile. A desk then begins again."""
        from git_teleport.runner.job_files import FileEntry

        if (report := self._cluster.report(job_id)).entrance:
            latest = None
            try:
                for piece in self._host(report).files(job_id, path, earlier=earlier):
                    latest = piece if isinstance(piece, FileEntry) else latest
                    yield piece
                return
            except Failure as failure:
                if failure.code != "unreachable" or not self._settings.volume:
                    raise
            if latest and latest.kind == "file":  # which may have been cut short
                yield FileEntry(latest.path, "odd", text=b"its Pod ended while it was read")
        yield from self._desk_for(job_id).files(job_id, path, earlier=earlier)

    def enter(self, job_id: str, *, interactive: bool) -> HostLink:
        from git_teleport.environments.kubernetes.cluster import Vigil
        from git_teleport.environments.kubernetes.manifests import JOB_CONTAINER

        vigil = Vigil(self._cluster, job_id)
        while not ((report := vigil.report()).has_begun or report.is_over):
            time.sleep(vigil.pause)
        if report.job and report.runs(JOB_CONTAINER):
            with contextlib.suppress(Failure):  # it has just ended
                return self._host(report, JOB_CONTAINER).enter(job_id, interactive=interactive)
        return self._desk_for(job_id).enter(job_id, interactive=interactive)

    def dismiss(self, job_id: str) -> None:
        from git_teleport.environments.kubernetes.manifests import job_name

        self._cluster.delete([job_name(job_id)])

    def close(self) -> None:
        if self._desk:
            self._desk.close()
        if held := self._held:
            self._held = []
            with contextlib.suppress(Failure):  # they go by themselves, a little later
                self._cluster.delete(held)

    @functools.cached_property
    def _cluster(self) -> "Cluster":
        from git_teleport.environments.kubernetes.cluster import Cluster
        from git_teleport.environments.kubernetes.kubectl import Kubectl

        return Cluster(Kubectl.of(self.definition), self._settings)

    def _host(
        self,
        report: "JobReport | None",
        container: str = "",
        *,
        longest_wait: float = _DESK_FOR_WORK,
    ) -> "PodHost":
        """In that job's Pod, or else at a desk."""
        from git_teleport.environments.kubernetes.hosts import DeskShell, PodHost, PodShell

        shell = (
            PodShell(
                self._cluster, report.pod_name, container or report.entrance or "", report.job_id
            )
            if report
            else DeskShell(self._cluster, longest_wait)
        )
        return PodHost(self.definition, self._settings.directory, shell)

    def _desk_for(self, job_id: str) -> "PodHost":
        if self._settings.volume:
            return self._host(None)
        hint = "keep checkouts with 'git teleport env add ENV --volume CLAIM'"
        raise Failure("no_checkout", f"job {job_id} has no Pod, and so no checkout", hint=hint)
