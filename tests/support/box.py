"""What tests marked `box` share. tests/run-boxed runs them, in the namespaces of box.sh."""

import contextlib
import fcntl
import os
import subprocess
from pathlib import Path

from tests.support.programs import need

BUSYBOX_IMAGE = "localhost/busybox:1"
TOOLS_IMAGE = "localhost/tools:1"  # BusyBox, git and Python
# The box's own directory, or None outside it. Read now, since tests run in a sealed environment.
BOX = Path(os.environ["BOX"]) if "BOX" in os.environ and os.uname().nodename == "node" else None


def leave_out_unless_boxed(config, items):
    if not BOX:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("box")])
        items[:] = [i for i in items if not i.get_closest_marker("box")]


@contextlib.contextmanager
def once(name):
    """Yields whether `name` is still to be done in this box. Other test processes wait for it."""
    with open(BOX / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield not (done := BOX / f"{name}.done").exists()
        done.touch()


def image_archive(image):
    """A file for `podman load` or `ctr images import`."""
    need("busybox")
    kind = {BUSYBOX_IMAGE: "busybox", TOOLS_IMAGE: "tools"}[image]
    archive = BOX / f"{kind}.tar"
    with once(archive.name) as is_needed:
        if is_needed:
            command = [Path(__file__).with_name("image.sh"), kind, image, archive]
            subprocess.run(command, env={**os.environ, "TMPDIR": str(BOX)}, check=True)
    return archive
