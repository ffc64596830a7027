"""A Pod's command, as text. It unpacks git-teleport, unless the volume has this copy."""

import glob
import os
import sys

if sys.version_info < (3, 11):  # noqa: UP036 (the image's may be any)
    sys.exit(94)
code = os.environ.pop("TELEPORT_POD_CODE")
if not os.path.isdir(code):
    import io
    import pathlib
    import tarfile

    parts = map(pathlib.Path, sorted(glob.glob("/.teleport/given/code-*")))
    new = code + "-" + os.urandom(4).hex()
    with tarfile.open(fileobj=io.BytesIO(b"".join(each.read_bytes() for each in parts))) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(new)
    try:
        os.rename(new, code)
    except OSError:  # another container was first
        __import__("shutil").rmtree(new)
sys.path.insert(0, code)
__import__("git_teleport.runner.pod.roles", fromlist=["main"]).main()
