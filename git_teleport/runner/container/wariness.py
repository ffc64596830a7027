"""Keeping the runner's own git from running what a contained job chooses."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from git_teleport import caller, disk
from git_teleport.repo.checkout import Checkout
from git_teleport.repo.config import Config
from git_teleport.repo.git import Git, with_config

# Any other may be a script in the work tree, or load one, as `python -m nbstripout` would.
SAFE_FILTERS = ("lfs", "git-crypt")
AGENT_HOMES = {"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex"}


def home_in(root: Path) -> Path:
    """The HOME of the containers that a checkout serves. It stays warm too."""
    return root / "home"


@contextlib.contextmanager
def wary(root: Path, lender: Checkout | None = None) -> Iterator[None]:
    """Open the checkout in `root` only within this. Its agents' conversations are found there."""
    settings = {"core.fsmonitor": "false"}
    config = _as_seen_from(root)
    # A new checkout takes its lender's filters, but for the annex's: see large_files.py.
    lent = set(lender.config.subsections("filter")) - {"annex"} if lender else set()
    for name in {*config.subsections("filter"), *lent}.difference(SAFE_FILTERS):
        settings |= {f"filter.{name}.{key}": "" for key in ("clean", "smudge", "process")}
        settings[f"filter.{name}.required"] = "false"
    settings |= {f"merge.{name}.driver": "false" for name in config.subsections("merge")}
    environment = with_config(caller.environ(), settings.items())
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    environment |= {
        "GIT_DEFAULT_REF_FORMAT": "files",  # see git_dirs.py
        "PATH": os.pathsep.join(filter(os.path.isabs, folders)),
    }
    environment |= {name: str(home_in(root) / each) for name, each in AGENT_HOMES.items()}
    with caller.acting_in(caller.named_directory(), environment):
        yield


def _as_seen_from(root: Path) -> Config:
    """With what is included only for repositories there, though there may be none yet."""
    with disk.scratch_directory(root) as probe:
        for name in ("objects", "refs"):
            (probe / name).mkdir()
        (probe / "HEAD").write_text("ref: refs/heads/main\n")
        (probe / "config").write_text("[include]\npath = ../config\n")
        return Config.read(Git(probe).with_environment(GIT_DIR=str(probe)))
