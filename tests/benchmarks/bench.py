"""Where a row of the table is timed: two clones, their origin, and whatever servers it asks for."""

import contextlib
import functools
import os

from tests.benchmarks import cases
from tests.benchmarks.measure import shell
from tests.support.delay_link import DelayLink
from tests.support.hub import HubProcess
from tests.support.repos import sealed_environment
from tests.support.sshd import running_sshd

_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub"
    " -addext subjectAltName=IP:127.0.0.1 -keyout hub.key -out hub.pem"
)


class Bench(contextlib.ExitStack):
    """Each server is far away: behind a link of 50 ms and 50 Mbit/s. All end with the row."""

    def __init__(self, folder, source, shape, path):
        super().__init__()
        self.folder, self.shape, self.links = folder, shape, []
        os.environ.clear()
        os.environ.update(sealed_environment(folder / "home", path))
        os.environ["GIT_TELEPORT_KEY_FILE"] = str(folder / "key")
        cases.set_up(source, folder, shape, keep_packs=True)
        self.sh("git teleport key create --file key")

    def sh(self, script):
        return shell(script, self.folder)

    @functools.cached_property
    def sshd(self):
        """`ssh box` reaches it. Its home is sshd/home."""
        (self.folder / "sshd").mkdir()
        server = self.enter_context(running_sshd(self.folder / "sshd"))
        os.environ.update(server.environment())
        self.links.append(self.enter_context(server.far_away()))
        return server

    @functools.cached_property
    def hub(self):
        """Its URL."""
        self.sh(_CERTIFICATE)
        tls = ("--tls-cert", self.folder / "hub.pem", "--tls-key", self.folder / "hub.key")
        hub = self.enter_context(HubProcess(self.folder / "hub", *tls))
        self.links.append(link := self.enter_context(DelayLink(hub.port)))
        self.sh("git config --global teleport.caFile $PWD/hub.pem")
        os.environ["GIT_TELEPORT_TOKEN"] = hub.user().token
        return f"https://127.0.0.1:{link.port}"

    def move_origin_away(self):
        url = self.sshd.url(self.folder / "origin.git")
        self.sh(f"for name in laptop desktop; do git -C $name remote set-url origin {url}; done")

    def keep_no_connection(self):
        self.sh("git config --global teleport.sshPersist 0")
