"""What a worker requires of other people's jobs."""

from collections.abc import Sequence
from typing import NamedTuple

from git_teleport.errors import Refusal
from git_teleport.model.job import JobSpec
from git_teleport.runner.provisions import Provisions


class Confinement(NamedTuple):
    images: Sequence[str] = ()  # the first is for jobs that name none
    no_network: bool = False
    lends_credentials: bool = False  # to git, outside the container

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

    def narrowed(self, provisions: Provisions) -> Provisions:
        if not self.images:
            return provisions
        return provisions._replace(hides_disk=True, hides_credentials=not self.lends_credentials)


NO_CONFINEMENT = Confinement()
