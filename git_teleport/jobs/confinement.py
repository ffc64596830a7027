"""What a worker requires of other people's jobs."""

from collections.abc import Sequence
from typing import NamedTuple

from git_teleport.errors import Refusal
from git_teleport.model.job import JobSpec

# A path as a source, a remote or a submodule would fetch any repository on the worker's disk.
_FAR_PROTOCOLS = "git:http:https:ssh"


class Confinement(NamedTuple):
    images: Sequence[str] = ()  # the first is for jobs that name none
    no_network: bool = False

    def applied_to(self, spec: JobSpec) -> JobSpec:
        if not self.images:
            return spec
        context = spec.context
        if (image := context.image or self.images[0]) not in self.images:
            raise Refusal(
                "image_not_allowed",
                f"the worker does not run other people's jobs in '{image}'",
                hint=f"name no image, or one of {', '.join(self.images)}",
            )
        no_network = context.no_network or self.no_network
        return spec.with_context(context._replace(image=image, no_network=no_network))

    @property
    def runner_variables(self) -> dict[str, str]:
        return {"GIT_ALLOW_PROTOCOL": _FAR_PROTOCOLS} if self.images else {}


NO_CONFINEMENT = Confinement()
