"""The hooks and manuals that came with this copy of the program."""

from pathlib import Path

from git_teleport.errors import Failure

_SOURCE = Path(__file__).parents[2]


def hook(name: str) -> Path:
    return _find("hooks", "share/git-teleport/hooks", name)[0]


def manuals() -> list[Path]:
    return _find("man", "share/man/man1", "git-*.1")


def _find(in_source: str, in_prefix: str, pattern: str) -> list[Path]:
    if (_SOURCE / "setup.cfg").is_file() and (
        found := sorted(_SOURCE.glob(f"{in_source}/{pattern}"))
    ):
        return found  # an editable install, whose copies of these go stale
    from importlib.metadata import files

    # The installer's own record, since each has its idea of where the prefix is.
    recorded = (
        file for file in files("git-teleport") or () if file.match(f"{in_prefix}/{pattern}")
    )
    paths = (Path(str(file.locate())).resolve() for file in recorded)
    if found := sorted(filter(Path.is_file, paths)):
        return found
    raise Failure(
        "incomplete_install",
        f"this installation lacks {in_prefix}/{pattern}",
        hint="install git-teleport again, with pipx, 'uv tool' or pip",
    )
