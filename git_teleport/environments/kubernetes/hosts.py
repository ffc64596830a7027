"""`runner.host` in a Pod, through `kubectl exec`: in a job's own Pod, or at a desk."""

import contextlib
import os
import time
from typing import IO

from git_teleport.environments.base import Abilities
from git_teleport.environments.definition import Definition
from git_teleport.environments.hosted import HostedEnvironment
from git_teleport.environments.kubernetes import manifests
from git_teleport.environments.kubernetes.cluster import Cluster, Vigil
from git_teleport.environments.kubernetes.manifests import DESK_LABEL, KEEPER_CONTAINER
from git_teleport.environments.kubernetes.state import JobReport
from git_teleport.environments.link import HostLink
from git_teleport.environments.shell import Shell, shielded
from git_teleport.errors import Failure
from git_teleport.runner import frames
from git_teleport.shapes import Json

_MEND = "mend the environment with 'git teleport env add'"


class PodShell(Shell):
    how_to_install = "use the release of git-teleport that started the job"

    def __init__(self, cluster: Cluster, pod: str, container: str, *beside: str) -> None:
        self._cluster, self._pod, self._container, self._beside = cluster, pod, container, beside
        self.where = f"a Pod in {cluster.kubectl.where}"

    def host_command(self, *, interactive: bool) -> list[str]:
        command = self._cluster.kubectl.command(*self._execution("host", *self._beside))
        return [*shielded(""), *command]

    def perform(self, *role: str, stream: IO[bytes] | None = None) -> None:
        """One of those in runner/pod/roles.py, where the host is."""
        self._cluster.kubectl.run(*self._execution(*role), stream=stream)

    def _execution(self, *role: str) -> list[str]:
        program = manifests.command(self._cluster.settings.python, *role)
        return ["exec", "--stdin", self._pod, f"--container={self._container}", "--", *program]

    def explain(self, status: int | None, said: list[str]) -> Failure:
        failure = self._cluster.kubectl.explain(status, said)
        if failure.code in ("forbidden", "no_kubectl"):
            return failure
        message = f"the connection to the Pod '{self._pod}' was lost"
        return Failure("unreachable", message, hint=failure.hint, details=failure.details)


class DeskShell(PodShell):
    """A desk is shared by whoever needs one alike, and goes when it has been idle."""

    def __init__(self, cluster: Cluster, longest_wait: float) -> None:
        super().__init__(cluster, "", KEEPER_CONTAINER)
        self._longest_wait, self._closed = longest_wait, set[str]()

    def host_command(self, *, interactive: bool) -> list[str]:
        self._pod = self._desk()
        return super().host_command(interactive=interactive)

    def explain(self, status: int | None, said: list[str]) -> Failure:
        self._closed.add(self._pod)
        return super().explain(status, said)

    def _desk(self) -> str:
        cluster = self._cluster
        kind = f"--selector={DESK_LABEL}={cluster.manifests.desk_kind}"
        found = cluster.get("jobs,pods", kind)
        names = {each["metadata"]["labels"][manifests.JOB_LABEL] for each in found}
        reports = {name: JobReport.among(found, name) for name in names}
        usable = {
            name: report
            for name, report in reports.items()
            if not (report.is_over or (report.pod and report.pod_name in self._closed))
        }
        for report in usable.values():
            if report.runs(KEEPER_CONTAINER):
                return report.pod_name
        return self._awaited(min(usable, default=None) or self._opened())

    def _opened(self) -> str:
        cluster, name = self._cluster, f"teleport-desk-{os.urandom(4).hex()}"
        code = cluster.manifests.code(name)
        cluster.hold([cluster.manifests.desk(name, code)], code)
        cluster.release([name], manifests.DESK_RELEASE)
        return name

    def _awaited(self, name: str) -> str:
        vigil = Vigil(self._cluster, name)
        deadline = time.monotonic() + self._longest_wait
        while not (report := vigil.report()).runs(KEEPER_CONTAINER):
            why, ending = ("", report.cause()) if report.is_over else vigil.hindrance(report)
            if ending or report.is_over:
                with contextlib.suppress(Failure):
                    self._cluster.delete([name])
                raise Failure(
                    (ending and ending.reason) or "start_failed",
                    f"{self.where} cannot start",
                    hint=next(iter(ending.notes if ending else ()), _MEND),
                    details=[ending.summary] if ending else (),
                )
            if time.monotonic() > deadline:
                message = f"{self.where} has yet to start"
                details = [why or "its image may still be on its way"]
                raise Failure("unreachable", message, hint="try again later", details=details)
            time.sleep(vigil.pause)
        return report.pod_name


class PodHost(HostedEnvironment):
    abilities = Abilities(has_queue=True)
    shell: PodShell

    def __init__(self, definition: Definition, directory: str, shell: PodShell) -> None:
        super().__init__(definition)
        self.shell = shell
        self.greeting = self.greeting._replace(directory=directory, needs_engine=False)

    def _greeted(
        self, greeting: frames.Greeting, link: HostLink | None, *, interactive: bool
    ) -> tuple[HostLink, Json]:
        link = link or HostLink.opened(self.shell, greeting, interactive=interactive)
        try:
            return super()._greeted(greeting, link, interactive=interactive)
        except Failure as failure:
            if failure.code != "unreachable" or not isinstance(self.shell, DeskShell):
                raise
        return super()._greeted(greeting, None, interactive=interactive)  # it had just closed
