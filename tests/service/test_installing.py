"""`watch --install` and `--uninstall`, with stand-ins for systemctl and launchctl."""

import codecs
import os
import plistlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from git_teleport import Failure, caller, keychain
from git_teleport.integration.service_managers import Systemd
from git_teleport.stores.directory import DirectoryStore
from tests.support.hub import eventually
from tests.support.programs import need
from tests.support.repos import Repo, sealed_environment
from tests.support.secret_service import secret_service
from tests.support.service import stand_in_manager, teleport_in

__all__ = ["secret_service"]
ODD = 'my 100% $HOME\'s "é" \\ place'


def as_systemd_reads(unit):
    def words(text):
        found = re.findall(r'"([^"]*)"|(\S+)', text.replace("%%", "%"))
        return [os.fsdecode(codecs.escape_decode(a or b)[0]) for a, b in found]

    [command] = re.findall(r"(?m)^ExecStart=(.*)", unit)
    settings = (words(each)[0] for each in re.findall(r"(?m)^Environment=(.*)", unit))
    return [w.replace("$$", "$") for w in words(command)], dict(s.split("=", 1) for s in settings)


def as_launchd_reads(unit):
    agent = plistlib.loads(unit.encode())
    return agent["ProgramArguments"], agent["EnvironmentVariables"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "read"), [("systemctl", as_systemd_reads), ("launchctl", as_launchd_reads)]
)
def test_one_unit_serves_all_and_needs_nothing_from_the_shell(
    laptop, desktop, tmp_path, program, read
):
    odd = tmp_path / ODD
    path = stand_in_manager(tmp_path / "bin", program)["PATH"]
    laptop.env = sealed_environment(odd, f"{odd}:{path}") | {"XDG_DATA_HOME": f"{odd}/data"}
    (odd / "git-teleport").symlink_to(Path(sys.executable).with_name("git-teleport"))
    desktop.env = laptop.env | {"GIT_TELEPORT_STORE": "../second"}
    assert not Path(laptop.json("teleport", "watch", "--install", "-n")["unit"]).exists()
    laptop.teleport("watch", "--install", "--follow", "--store", "../first", "--exclude=x", cwd="d")
    unit = Path(desktop.json("teleport", "watch", "--install")["unit"])
    assert [teleport_in(each).status().service.follow for each in (laptop, desktop)] == [
        True,
        False,
    ]
    assert re.search("enable --now|bootstrap", (tmp_path / "bin/calls").read_text())

    laptop.sh("echo 1 | tee a d/x")
    command, variables = read(unit.read_text())
    assert str(odd / "git-teleport") in command
    with subprocess.Popen(command, cwd="/", env=variables, stdout=subprocess.DEVNULL) as service:
        try:
            stores = [DirectoryStore(path) for path in (laptop.path / "first", tmp_path / "second")]
            [first], _ = (
                eventually(lambda store=store: list(store.sessions())) for store in stores
            )
        finally:
            service.terminate()
    assert first.work.counts.modified == 1

    assert laptop.json("teleport", "watch", "--uninstall")["repositories"] == [str(desktop.path)]
    assert laptop.error("teleport", "watch", "--uninstall")["code"] == "not_found" and unit.exists()
    Repo(tmp_path, laptop.env).teleport("watch", "--uninstall", "--all")
    assert re.search("disable --now|bootout", (tmp_path / "bin/calls").read_text())
    assert not unit.exists() and teleport_in(desktop).status().service is None


@pytest.mark.parametrize("name", ["plain", "two words, 100%", f"{ODD}\udcff\n"])
def test_systemd_accepts_the_unit(tmp_path, name):
    need("systemd-analyze")
    (program := tmp_path / name).symlink_to(sys.executable)
    unit = tmp_path / Systemd().unit.name
    variables = {"PATH": f"/{name}:/bin".replace("\udcff", "")}
    unit.write_bytes(Systemd().definition([str(program), "watch", "--all"], variables))
    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")


def test_without_a_manager_it_says_what_to_run(machines):
    laptop, _ = machines
    assert laptop.teleport("watch", "--install").stdout.endswith("git-teleport watch --all\n")
    laptop.make_wip()
    assert laptop.json("teleport", "watch", "--all", "--once")["work_tree"] == str(laptop.path)


def test_a_token_from_the_shell_is_never_written_in_the_clear(machines, tmp_path):
    laptop, _ = machines
    laptop.env |= stand_in_manager(tmp_path / "bin", "systemctl")
    laptop.env |= {"GIT_TELEPORT_STORE": "http://127.0.0.1:1", "GIT_TELEPORT_TOKEN": "gtp_mine"}
    with pytest.raises(Failure, match="will not have GIT_TELEPORT_TOKEN"):
        teleport_in(laptop).install_service()
    assert os.listdir(laptop.env["HOME"]) == [".gitconfig"]


@pytest.mark.service
def test_a_locked_keyring_is_not_asked_to_open(secret_service, monkeypatch):
    import secretstorage

    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", secret_service.env["DBUS_SESSION_BUS_ADDRESS"])
    with caller.acting_in(None, {**os.environ, **secret_service.env, keychain.UNATTENDED: "1"}):
        keychain.put("name", "secret")
        assert keychain.get("name") == "secret"
        secret_service.lock()
        monkeypatch.delattr(secretstorage.Collection, "unlock")
        with pytest.raises(keychain.NoKeyring, match="it is locked"):
            keychain.get("name")
