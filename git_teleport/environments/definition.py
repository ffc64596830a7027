"""An environment as the user has configured it."""

from typing import NamedTuple

from git_teleport.repo.config import Config
from git_teleport.repo.shared_ssh import PERSIST_SETTING

SECTION = "teleport-env"


class EnvironmentSetting(NamedTuple):
    """A key under teleport-env.NAME, and an option of `env add`."""

    name: str
    metavar: str
    help: str
    is_repeated: bool = False
    is_per_job: bool = False  # `run` takes it too


IMAGE = EnvironmentSetting("image", "IMAGE", "The container image for jobs that name none.")
GPUS = EnvironmentSetting("gpus", "[TYPE:]N", "A cluster: how many GPUs.", is_per_job=True)


class Assignment(NamedTuple):
    name: str  # of a `EnvironmentSetting`
    value: str

    @classmethod
    def parse(cls, text: str) -> "Assignment":
        return cls(*text.partition("=")[::2])

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


class Definition(NamedTuple):
    name: str
    kind: str
    assignments: tuple[Assignment, ...] = ()  # a later one overrides an earlier

    def get_all(self, name: str) -> list[str]:
        return [each.value for each in self.assignments if each.name == name]

    def get(self, name: str) -> str | None:
        return next((each.value for each in reversed(self.assignments) if each.name == name), None)


def ssh_assignments(config: Config) -> list[Assignment]:
    """How the user reaches any host. A supervisor needs it after the checkout has gone."""
    config.duration(PERSIST_SETTING, 0)  # which refuses a bad value
    keys = {"sshCommand": "core.sshCommand", "sshPersist": PERSIST_SETTING}
    given = ((name, (config.get(key) or "").strip()) for name, key in keys.items())
    return [Assignment(name, value) for name, value in given if value]
