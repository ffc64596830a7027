"""What an operator chooses. Light enough for the command line to import without the extra."""

from pathlib import Path
from typing import NamedTuple

from git_teleport.units import GIB

SCOPES = ("read", "write", "worker")


class Storage(NamedTuple):
    """Where a hub's data is. What no URL puts elsewhere is in `directory`."""

    directory: Path
    database_url: str | None = None
    blob_url: str | None = None
    schedule_key: Path | None = None


class Limits(NamedTuple):
    file_size: int = 4 * GIB
    quota: int = 20 * GIB  # for each user: files, records and events
    retention: float | None = None  # seconds that a session is kept after its last change
    lease: float = 30  # seconds without a heartbeat until a job has failed
    failed_logins: int = 10  # a minute, from one address


class Listener(NamedTuple):
    host: str = "127.0.0.1"
    port: int = 8417
    public_url: str | None = None
    certificate: Path | None = None
    key: Path | None = None
    trusted_proxies: tuple[str, ...] = ()
