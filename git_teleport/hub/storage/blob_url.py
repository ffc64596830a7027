"""The blob store that a URL names."""

from pathlib import Path

from git_teleport import disk
from git_teleport.errors import Failure
from git_teleport.hub import extras
from git_teleport.hub.storage.blobs import Blobs, DiskBlobs


def open_blobs(url: str | None, directory: Path) -> Blobs:
    if url is None:
        return DiskBlobs(disk.private_directory(directory / "blobs"))
    if url.startswith("file:///"):
        return DiskBlobs(disk.private_directory(Path(url.removeprefix("file://"))))
    if url.startswith("s3://"):
        extras.require("s3")
        from git_teleport.hub.storage.s3 import S3Blobs

        return S3Blobs(url)
    hint = "write it as s3://BUCKET/PREFIX or file:///PATH"
    raise Failure("bad_url", "the blob URL names neither S3 nor a directory", hint=hint)
