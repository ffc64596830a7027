"""A host reached through the user's own ssh."""

from git_teleport.environments.definition import IMAGE, Definition
from git_teleport.environments.hosted import DIRECTORY, LINK, SLOTS, HostedEnvironment
from git_teleport.environments.shell import SSH_SETTINGS, Ssh
from git_teleport.model.sections import Placement


class SshEnvironment(HostedEnvironment):
    settings = (*SSH_SETTINGS, DIRECTORY, LINK, SLOTS, IMAGE)
    shell: Ssh

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        self.shell = Ssh(definition)

    @property
    def placement(self) -> Placement:
        return super().placement._replace(host=self.shell.host)
