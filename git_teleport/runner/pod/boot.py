"""A Pod's command, as text. It unpacks git-teleport, unless the volume has this copy."""

import os
import sys


def unpack(code: str) -> None:
    import io
    import pathlib
    import shutil
    import tarfile

    parts = sorted(pathlib.Path("/.teleport/given").glob("code-*"))
    new = code + "-" + os.urandom(4).hex()
    with tarfile.open(fileobj=io.BytesIO(b"".join(each.read_bytes() for each in parts))) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(new)
    try:
        os.rename(new, code)
    except OSError:  # another container was first
        shutil.rmtree(new)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (the image's may be any)
        sys.exit(94)
    home = os.environ.pop("TELEPORT_POD_CODE")
    if not os.path.isdir(home):
        unpack(home)
    sys.path.insert(0, home)  # no sooner: Python remembers a directory that was missing
    from git_teleport.runner.pod.roles import main

    main()
