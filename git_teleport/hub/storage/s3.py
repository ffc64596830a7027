"""Blobs in an S3 bucket. boto3 finds the endpoint and credentials, as for the AWS tools."""

import base64
import contextlib
import hashlib
from collections.abc import Iterator
from typing import IO, Any

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from git_teleport import disk
from git_teleport.hub.storage.blobs import Blobs, MissingBlob, outage
from git_teleport.units import GIB, MIB

# One request that streams from the file, where a threaded multipart upload would buffer.
_STREAMING = TransferConfig(
    multipart_threshold=4 * GIB, multipart_chunksize=64 * MIB, use_threads=False
)


class S3Blobs(Blobs):
    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        # The hub's clients retry, so it gives up early and tells them why.
        config = Config(
            connect_timeout=5,
            read_timeout=20,
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=40,
            # Many servers besides Amazon's refuse boto3's usual CRC, or store its framing as data.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        with _outages():
            self._s3 = boto3.client("s3", config=config)
        for operation in ("PutObject", "UploadPart"):
            self._s3.meta.events.register(f"provide-client-params.s3.{operation}", _add_md5)

    def put(self, name: str, content: IO[bytes]) -> None:
        with _outages():
            self._s3.upload_fileobj(content, self._bucket, self._prefix + name, Config=_STREAMING)

    def read(self, name: str, offset: int = 0) -> Iterator[bytes]:
        with _outages():
            try:
                reply = self._s3.get_object(
                    Bucket=self._bucket, Key=self._prefix + name, Range=f"bytes={offset}-"
                )
            except self._s3.exceptions.NoSuchKey:
                raise MissingBlob(name) from None
            with contextlib.closing(reply["Body"]) as body:
                yield from body.iter_chunks(disk.CHUNK_SIZE)

    def size(self, name: str) -> int | None:
        with _outages():
            try:
                reply = self._s3.head_object(Bucket=self._bucket, Key=self._prefix + name)
            except ClientError as error:
                if error.response["Error"]["Code"] != "404":
                    raise
                self.check()  # a missing bucket answers the same
                return None
        return reply["ContentLength"]

    def delete(self, name: str) -> None:
        with _outages():
            self._s3.delete_object(Bucket=self._bucket, Key=self._prefix + name)

    def check(self) -> None:
        with _outages():
            self._s3.head_bucket(Bucket=self._bucket)


def _add_md5(params: dict[str, Any], **_: object) -> None:
    """The checksum that every server knows, so that none acknowledges damaged bytes."""
    body, digest = params["Body"], hashlib.md5(usedforsecurity=False)
    start = body.tell()
    for chunk in disk.read_chunks(body):
        digest.update(chunk)
    body.seek(start)
    params["ContentMD5"] = base64.b64encode(digest.digest()).decode()


@contextlib.contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, Boto3Error, ClientError, ValueError) as error:
        raise outage(error) from error
