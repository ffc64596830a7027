"""A real Secret Service: gnome-keyring on a session bus of its own."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.hub import eventually
from tests.support.programs import need

# No service directories, so the bus can start no program, such as a password dialog.
_BUS = """<busconfig><type>session</type><listen>unix:path={folder}/bus</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>
</policy></busconfig>"""


class SecretService:
    """Commands that are run with `env` use it as the OS keyring."""

    def __init__(self, folder):
        self.env = {
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/bus",
            "PYTHON_KEYRING_BACKEND": "keyring.backends.SecretService.Keyring",
        }

    def lock(self):
        login = "array:objpath:/org/freedesktop/secrets/collection/login"
        method = "org.freedesktop.Secret.Service.Lock"
        assert "login" in self._call("secrets", "/org/freedesktop/secrets", method, login)

    def is_up(self):
        method = "org.freedesktop.DBus.NameHasOwner"
        return "true" in self._call("DBus", "/", method, "string:org.freedesktop.secrets")

    def _call(self, name, *arguments):
        command = ["dbus-send", "--session", "--print-reply", f"--dest=org.freedesktop.{name}"]
        return subprocess.run(
            [*command, *arguments], env=os.environ | self.env, capture_output=True, text=True
        ).stdout


@pytest.fixture
def secret_service():
    need("dbus-daemon", "dbus-send", "gnome-keyring-daemon")
    with contextlib.ExitStack() as stack:
        # A socket's path must be shorter than pytest's are.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="keyring-")))
        service = SecretService(folder)
        places = {"HOME": folder, "XDG_RUNTIME_DIR": folder, "XDG_DATA_HOME": folder / "data"}

        def start(*command):
            process = subprocess.Popen(
                command,
                env=os.environ | service.env | places,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        (folder / "bus.conf").write_text(_BUS.format(folder=folder))
        start("dbus-daemon", f"--config-file={folder}/bus.conf")
        eventually((folder / "bus").exists)
        daemon = start("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
        daemon.stdin.write(b"password")
        daemon.stdin.close()
        eventually(service.is_up)
        yield service
