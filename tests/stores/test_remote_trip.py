"""Two homes that share only a remote and a key."""

import shutil

import pytest

from tests.support.repos import Repo, sealed_environment
from tests.support.sshd import sshd  # noqa: F401

WITH_A_KEYRING = """
printf dummy | gnome-keyring-daemon --foreground --unlock --components=secrets >&2 &
trap "kill $!" EXIT
until dbus-send --session --print-reply --dest=org.freedesktop.DBus / \
    org.freedesktop.DBus.NameHasOwner string:org.freedesktop.secrets | grep -q true
do sleep .05; done
git teleport setup -q --yes --no-man --no-completion
git teleport send -q
git teleport key export
"""


@pytest.fixture
def machines(laptop, desktop, tmp_path):
    for name, machine in (("laptop", laptop), ("desktop", desktop)):
        machine.env = {"HOME": sealed_environment(tmp_path / f"{name}-home", "")["HOME"]}
    return laptop, desktop


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["path", pytest.param("ssh", marks=pytest.mark.service)])
def test_work_goes_there_and_back_unread(machines, origin, transport, request):
    laptop, desktop = machines
    if transport == "ssh":
        server = request.getfixturevalue("sshd")
        for machine in machines:
            machine.git("remote", "set-url", "origin", server.url(origin))
            machine.git("config", "core.sshCommand", server.ssh_command)
    laptop.teleport("setup", "--yes", "--key-file", "~/key")
    line = laptop.teleport("key", "export").stdout
    desktop.teleport("setup", "--yes", "--key-file", "~/key", "--import-key", input=line)

    laptop.sh("git switch -qc hush-branch; echo hush >hush-file; git add .; git commit -qm hush")
    laptop.make_wip()
    before = laptop.private_state()
    laptop.teleport("send", "-m", "hush title")
    assert laptop.private_state() == before
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()

    desktop.sh("git commit -qm hush-more; echo hush >>b")
    sent = desktop.json("teleport", "send")["id"]
    laptop.teleport("resume", sent)
    assert laptop.state() == desktop.state()

    remote = Repo(origin)
    assert "hush" not in remote.sh("git for-each-ref; git cat-file --batch --batch-all-objects")
    laptop.teleport("rm", sent)
    laptop.teleport("gc", "--older-than", "0")
    ending = remote.git("for-each-ref", "--format=%(refname)", "refs/teleport/")
    assert ending.split("/")[4:-1] == ["sessions"] and laptop.json("teleport", "list") == []


def test_a_missing_or_wrong_key_is_said_plainly(machines):
    laptop, desktop = machines
    laptop.teleport("setup", "--yes", "--key-file", "~/key")
    sent = laptop.json("teleport", "send")["id"]
    desktop.env |= {"GIT_TELEPORT_STORE": "remote:origin", "GIT_TELEPORT_KEY_FILE": "~/key"}
    assert desktop.error("teleport", "resume")["code"] == "no_key"
    desktop.teleport("key", "create")
    assert desktop.error("teleport", "resume", sent)["code"] == "wrong_key"
    assert desktop.error("teleport", "resume")["code"] == "wrong_key"
    assert "only for other keys" in desktop.teleport("doctor").stdout


@pytest.mark.service
@pytest.mark.skipif(
    not all(map(shutil.which, ("dbus-run-session", "dbus-send", "gnome-keyring-daemon"))),
    reason="needs dbus and gnome-keyring",
)
def test_a_key_in_a_real_keyring_serves(machines, tmp_path):
    laptop, desktop = machines
    laptop.make_wip()
    variables = {
        "PYTHON_KEYRING_BACKEND": "keyring.backends.SecretService.Keyring",
        "XDG_RUNTIME_DIR": str(tmp_path),
    }
    line = laptop.run("dbus-run-session", "--", "sh", "-ec", WITH_A_KEYRING, env=variables).stdout
    desktop.teleport("setup", "--yes", "--key-file", "~/key", "--import-key", input=line)
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()
