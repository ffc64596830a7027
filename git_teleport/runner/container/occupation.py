"""The span in which a container can write to a checkout, and the host must not trust that.

It is on record, so if a runner dies, whoever claims the checkout next ends it.
"""

from pathlib import Path
from typing import NamedTuple, Self

from git_teleport import disk, shapes
from git_teleport.errors import Failure
from git_teleport.repo.git import Git
from git_teleport.runner.checkout_name import lasting_top
from git_teleport.runner.container import git_dirs
from git_teleport.runner.container.engine import Engine
from git_teleport.runner.container.wariness import AGENT_HOMES, home_in
from git_teleport.runner.leftovers import remove_tree
from git_teleport.runner.rescue import Rescue
from git_teleport.runner.tenancy import OCCUPATION, TRACKED


class Occupation(NamedTuple):
    container: str
    job_id: str
    engine: Engine
    trusted: dict[str, bytes]

    @classmethod
    def of(cls, root: Path) -> Self | None:
        try:
            return shapes.loads(cls, (root / OCCUPATION).read_bytes())
        except FileNotFoundError:
            return None


def entrance_folder(root: Path) -> Path:
    return root / "entrance"


def borrowed_by(root: Path) -> list[str]:
    """As it was before any container could say otherwise."""
    try:
        return shapes.loads(list[str], (root / "borrowed").read_bytes())
    except FileNotFoundError:
        return []


def begin(root: Path, top: Path, container: str, job_id: str, engine: Engine) -> None:
    disk.private_directory(home_in(root))
    trusted = git_dirs.trusted_files(top)
    borrowed = git_dirs.borrowed_folders(top, trusted)
    disk.write_file(root / "borrowed", shapes.dumps(borrowed), durable=False)
    tracked = Git(top).run("ls-files", "-z", "--recurse-submodules")
    disk.write_file(root / TRACKED, tracked, durable=False)
    disk.write_file(root / OCCUPATION, shapes.dumps(Occupation(container, job_id, engine, trusted)))
    if b"[lfs]" in trusted.get(".git/config", b""):
        with open(top / ".git/config", "a") as config:
            config.write("[lfs]\n\tstorage = lfs\n")


def end_abandoned(root: Path) -> None:
    """What cannot be checked is no reason for another job to fail."""
    try:
        end(root)
    except Failure as failure:
        if failure.code != "unsafe_checkout":
            raise


def end(root: Path) -> None:
    """After a Failure, do not run git there."""
    try:
        _end(root)
    except OSError as error:  # which would pass for the command's
        raise Failure.of(error) from None


def _end(root: Path) -> None:
    if not (occupation := Occupation.of(root)):
        return
    occupation.engine.remove(occupation.container)
    remove_tree(entrance_folder(root))
    top = lasting_top(root).resolve()
    try:
        if top.exists():
            git_dirs.make_safe(top, occupation.trusted)
        git_dirs.reopen(home_in(root))
        for name in AGENT_HOMES.values():
            git_dirs.keep_plain_files(home_in(root) / name)
    except (Failure, OSError, RecursionError) as error:
        (rescue := Rescue.of_job(root.parent, occupation.job_id)).whole(top)
        rescue.whole(home_in(root))
        (root / "idle").unlink(missing_ok=True)
        (root / OCCUPATION).unlink()
        raise Failure(
            "unsafe_checkout",
            "what the container left could not be checked, so its changes were not gathered",
            hint=f"they are in {rescue.where}; do not run git there",
            details=[str(error)[:200]],
        ) from None
    (root / OCCUPATION).unlink()
