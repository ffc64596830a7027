"""What the proofs share: a sealed home, and a hub of either size on loopback."""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path

from tests.support.hub import S3, HubProcess, Postgres, two_hubs
from tests.support.repos import sealed_environment


def parse_arguments(description, *, has_hub=True, **numbers):
    parser = argparse.ArgumentParser(description=description)
    if has_hub:
        parser.add_argument(
            "--cluster", action="store_true", help="two hubs over PostgreSQL and S3"
        )
    for name, default in numbers.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    return parser.parse_args()


@contextlib.contextmanager
def sealed_folder():
    with tempfile.TemporaryDirectory(prefix="proof-") as name:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.clear()
        os.environ.update(sealed_environment(Path(name, "home"), path))
        yield Path(name)


@contextlib.contextmanager
def rig(cluster, *options):
    """A scratch folder, and the hub's processes."""
    with sealed_folder() as folder, contextlib.ExitStack() as stack:
        if cluster:
            servers = stack.enter_context(Postgres(durable=True)), stack.enter_context(S3())
            yield folder, stack.enter_context(two_hubs(folder, *servers, *options))
        else:
            yield folder, (stack.enter_context(HubProcess(folder / "hub", *options)),)


def logged_errors(hubs):
    lines = (line for hub in hubs for line in hub.log.read_text().splitlines())
    return [line for line in lines if '"level": "error"' in line]


def conclude(holds):
    print("It holds." if holds else "It does NOT hold.")
    sys.exit(0 if holds else 1)
