"""What the proofs of the service share."""

from tests.support.repos import Repo, sealed_environment
from tests.support.service import stand_in_manager


def machine(folder, name, variables):
    """The environment of one with a home of its own, and no service manager."""
    path = stand_in_manager(folder / "bin", None)["PATH"]
    return sealed_environment(folder / f"{name}-home", path) | variables


def following_pair(folder, variables, settle):
    origin = Repo.init(folder / "origin").with_history()
    for name in ("laptop", "desktop"):
        repo = Repo(Repo.clone(origin.path, folder / name).path, machine(folder, name, variables))
        repo.teleport("watch", "--install", "--follow", "--settle", settle)
        yield repo
