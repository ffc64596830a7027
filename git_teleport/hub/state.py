"""A hub's data, opened."""

import contextlib
import hashlib
import io
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import exists, select

from git_teleport.errors import Failure
from git_teleport.hub.bell import Bell
from git_teleport.hub.settings import Limits, Storage
from git_teleport.hub.storage.blob_url import open_blobs
from git_teleport.hub.storage.blobs import Blobs
from git_teleport.hub.storage.database import Database, database_url
from git_teleport.hub.storage.schema import marker, parts
from git_teleport.hub.vault import Vault
from git_teleport.seed.capture.off_limits import BLOB_STORE_MARK

DAY = 24 * 3600


class Hub(NamedTuple):
    database: Database
    blobs: Blobs
    limits: Limits
    bell: Bell
    vault: Vault


@contextlib.contextmanager
def open_database(place: Storage, *, create: bool = True) -> Iterator[Database]:
    if not create and not place.database_url and not (place.directory / "hub.sqlite").exists():
        raise Failure(
            "no_hub",
            f"there is no hub in '{place.directory}'",
            hint="give the --data or --database-url that 'git teleport serve' is given",
        )
    with contextlib.closing(Database(database_url(place.database_url, place.directory))) as opened:
        yield opened


@contextlib.contextmanager
def open_hub(place: Storage, limits: Limits | None = None, *, create: bool = True) -> Iterator[Hub]:
    with open_database(place, create=create) as database:
        try:
            blobs = open_blobs(place.blob_url, place.directory)
            _check_pairing(database, blobs)
        except Failure as failure:
            if cause := failure.__cause__:  # the operator may see what a client may not
                failure.message = f"the blob store cannot be opened: {cause}"
                failure.hint = "check --blob-url, that the bucket exists, and the AWS_* variables"
            raise
        yield Hub(database, blobs, limits or Limits(), Bell(), Vault(place))


def _check_pairing(database: Database, blobs: Blobs) -> None:
    """With another blob store, every file would seem lost, and a backup would hold none."""
    with database.reading() as db:
        name = db.execute(select(marker)).scalar_one()
        has_files = db.scalar(select(exists().select_from(parts)))
    if blobs.size(name) is not None:
        return
    if has_files:
        raise Failure(
            "wrong_blob_store",
            f"this is not the blob store that holds the hub's files: it lacks the marker '{name}'",
            hint="give the --data or --blob-url that the hub had before, or restore a backup",
        )
    blobs.put(name, io.BytesIO(BLOB_STORE_MARK))


def digest(text: str) -> str:
    """Secrets here are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()
