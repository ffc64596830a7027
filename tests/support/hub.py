"""Real hubs on loopback, and the servers that they can stand on.

Import the fixtures that a test module or conftest.py needs. `hub` is one process for all its
tests, which keep apart by being different users:

    def test_something(hub, laptop):
        user = hub.user()
        laptop.env |= user.env              # commands now use the hub
        user.store().sessions()             # so does the library
"""

import contextlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest
import requests

from git_teleport.repo.config import Config
from git_teleport.stores.hub.queue import JobQueue
from git_teleport.stores.hub.store import open_hub_store
from tests.support.flaky_proxy import FlakyProxy

__all__ = ["FlakyProxy", "HubProcess", "cluster", "hub", "postgres", "s3", "start_hub"]

_numbers = itertools.count()


def config(**settings):
    """Client settings, by their names after `teleport.`. Retries wait only milliseconds."""
    settings = {"retryDelay": "0.01"} | settings
    return Config("".join(f"teleport.{k.lower()}\n{v}\0" for k, v in settings.items()).encode())


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.03)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class User(NamedTuple):
    name: str
    token: str
    url: str

    @property
    def env(self):
        return {"GIT_TELEPORT_STORE": self.url, "GIT_TELEPORT_TOKEN": self.token}

    def at(self, server):
        """The same user, through a proxy or at another process of the hub."""
        return self._replace(url=server.url)

    def store(self, **settings):
        return open_hub_store(self.url, config(**settings), self.token)

    def queue(self, **settings):
        return JobQueue(self.store(**settings))

    def request(self, method, path, headers=None, **options):
        headers = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        return requests.request(method, self.url + path, headers=headers, timeout=60, **options)


class HubProcess:
    """`git teleport serve`. After `stop` or `kill`, `start` brings it back on the same port."""

    def __init__(self, data, *options, database_url=None, blob_url=None, env=None):
        from git_teleport.hub.settings import Storage

        self.data = Path(data)
        self.place = Storage(self.data, database_url, blob_url)
        self.place_options = ["--data", str(data)]
        self.place_options += ["--database-url", database_url] if database_url else []
        self.place_options += ["--blob-url", blob_url] if blob_url else []
        self.options = [str(option) for option in options]
        self.env = env or {}
        self.log = self.data.with_name(f"{self.data.name}-{next(_numbers)}.log")
        self.port = 0
        self.process = self._database = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        program = Path(sys.executable).with_name("git-teleport")
        command = [program, "serve", "--json", "--port", str(self.port)]
        with open(self.log, "ab") as log:
            self.process = subprocess.Popen(
                [*command, *self.place_options, *self.options],
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | self.env,
            )
        with self.process.stdout as output:
            announced = b"".join(itertools.takewhile(lambda line: line not in b"}\n", output))
        assert b'"url"' in announced, (announced, self.log.read_text())
        self.url = json.loads(announced + b"}")["url"]
        self.port = self.port or int(self.url.rpartition(":")[2].partition("/")[0])
        return self

    def stop(self):
        if self._database:
            self._database.close()
        self.process.terminate()
        try:
            return self.process.wait(40)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def database(self):
        from git_teleport.hub.storage.database import Database, database_url

        self._database = self._database or Database(
            database_url(self.place.database_url, self.data)
        )
        return self._database

    def user(self, name=None, scopes=("read", "write", "worker"), **options):
        """A new token; without `name`, of a new user."""
        from git_teleport.hub.accounts import create_token

        name = name or f"user{next(_numbers)}"
        return User(name, create_token(self.database, name, scopes, **options)[1], self.url)

    def overwrite_record(self, session_id, record='{"id": '):
        from git_teleport.hub.storage.schema import sessions

        with self.database.writing() as db:
            db.execute(sessions.update().where(sessions.c.id == session_id).values(record=record))

    def blob_files(self):
        return {path for path in (self.data / "blobs").rglob("*") if path.is_file()}


class Postgres:
    """A PostgreSQL server. `stop` and `start` make an outage."""

    @staticmethod
    def programs():
        found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
        return found[0] and Path(found[0]).resolve().parent

    def __init__(self, *, durable=False):
        self.port = free_port()
        self._options = f"-h 127.0.0.1 -p {self.port} -k ''" + ("" if durable else " -F")
        self._account = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="postgres-")  # pytest's folders are private
        if self._account:
            shutil.chown(self._folder, self._account)
        self._run("initdb", "-A", "trust", "-U", "test", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        with contextlib.suppress(subprocess.CalledProcessError):  # a test may have stopped it
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "-l", "log", "-w", "-o", self._options, "start")

    def stop(self):
        self._run("pg_ctl", "-m", "fast", "stop")

    def new_database(self):
        import psycopg

        server, name = f"postgresql://test@127.0.0.1:{self.port}", f"hub{next(_numbers)}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self.programs() / program, "-D", "db", *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._account, check=True, capture_output=True
        )


class S3:
    """moto, which forgets everything when it stops. A FlakyProxy before it makes an outage."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def __enter__(self):
        self._process = subprocess.Popen(
            [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(self.port)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | self.env,
        )
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def new_bucket(self):
        name = f"bucket{next(_numbers)}"

        def created():
            with contextlib.suppress(requests.ConnectionError):
                return requests.put(f"{self.url}/{name}", timeout=30).ok

        eventually(created)
        return f"s3://{name}/hub"


@contextlib.contextmanager
def two_hubs(folder, postgres, s3, *options):
    """Two processes that serve the same data, and share no disk."""
    shared = {"database_url": postgres.new_database(), "blob_url": s3.new_bucket(), "env": s3.env}
    with (
        HubProcess(folder / "first", *options, **shared) as first,
        HubProcess(folder / "second", *options, **shared) as second,
    ):
        yield first, second


@pytest.fixture(scope="session")
def hub(sealed_session, tmp_path_factory):
    with HubProcess(tmp_path_factory.mktemp("hub") / "data") as process:
        yield process


@pytest.fixture
def start_hub(tmp_path):
    """Starts hubs of a test's own, with options of `serve`."""
    with contextlib.ExitStack() as stack:

        def start(*options, data=None, **settings):
            data = data or tmp_path / f"hub{next(_numbers)}"
            return stack.enter_context(HubProcess(data, *options, **settings))

        yield start


@pytest.fixture(scope="session")
def postgres(sealed_session):
    if not Postgres.programs() or not find_spec("psycopg"):
        pytest.skip("needs PostgreSQL and psycopg")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3(sealed_session):
    if not all(map(find_spec, ("boto3", "moto", "flask"))):
        pytest.skip("needs boto3 and moto[server]")
    with S3() as server:
        yield server


@pytest.fixture(scope="session")
def cluster(s3, postgres, tmp_path_factory):
    with two_hubs(tmp_path_factory.mktemp("cluster"), postgres, s3) as hubs:
        yield hubs
