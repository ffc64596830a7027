"""git teleport setup, and doctor."""

import shutil

import pytest

from git_teleport.integration.manuals import manual_folder
from git_teleport.integration.shell_completion import SHELLS
from git_teleport.stores.encryption.key import Key
from tests.integration.terminal import terminal
from tests.support.keys import key  # noqa: F401
from tests.support.repos import Repo


def checks(repo, *options):
    report = repo.json("teleport", "doctor", *options, check=False)
    return {check["name"]: check for check in report["checks"]}


def test_it_can_be_repeated_and_undone(laptop, home, tmp_path):
    (home / ".zshrc").write_text("# mine\n")
    laptop.git("config", "--global", "alias.send", "send-email")
    laptop.git("config", "--global", "teleport.store", "/before")
    before = Repo(home).files()
    command = [
        "setup",
        "--store",
        "../synced",
        "--aliases",
        *(f"--shell={s}" for s in SHELLS),
    ]
    first = laptop.teleport(*command).stdout
    assert "git send is taken" in first
    assert f"Store: {tmp_path}/synced" in laptop.git("tp")
    after = Repo(home).files()
    assert laptop.teleport(*command).stdout == first
    assert Repo(home).files() == after
    laptop.teleport("setup", "--undo")
    # The store stays, and so does knowing that it should be there.
    assert {k: v for k, v in Repo(home).files().items() if "/replicas/" not in k} == before


def test_undoing_spares_the_key_and_later_changes(laptop, home):
    made = laptop.json("teleport", "setup", "--yes", "--aliases", "--key-file", "~/key")
    assert laptop.git("config", "--global", "teleport.store") == "remote:origin"
    assert laptop.json("teleport", "setup", "--yes")["key"] == made["key"]
    assert laptop.error("teleport", "setup", "--key-file", "~/other")["code"] == "key_exists"
    laptop.git("config", "--global", "alias.tp", "log")
    laptop.teleport("setup", "--undo")
    assert laptop.git("config", "--get-regexp", "^alias|^teleport.store") == "alias.tp log"
    assert made["key"] in laptop.teleport("key", "show").stdout


def test_a_script_gets_no_store_or_key_file_that_it_did_not_ask_for(laptop, home):
    before = Repo(home).files()
    assert "--key-file" in laptop.error("teleport", "setup", "--yes")["hint"]
    assert laptop.error("teleport", "setup", "--store", "remote:typo")["code"] == "no_remote"
    assert "this machine only" in laptop.teleport("setup", "--no-man", "--no-completion").stdout
    assert Repo(home).files() == before
    assert "teleport" not in laptop.read(".git/config")


def test_on_a_terminal_it_offers_the_remote_and_takes_a_pasted_key(laptop):
    pasted = Key.generate()
    with terminal(laptop, "git", "teleport", "setup") as screen:
        for question, answer in [
            ("or else press Enter: ", pasted.line),
            ("Store [remote:origin]: ", ""),
            ("Keep secrets in", "y"),
            ("Ignored files to carry", ""),
            ("in the background?", "n"),
            ("Add the aliases", "n"),
        ]:
            screen.expect(question)
            screen.type(f"{answer}\n")
        screen.expect("Next: ")
    assert pasted.line not in screen.seen
    assert pasted.fingerprint in checks(laptop)["key"]["detail"]


@pytest.mark.service
@pytest.mark.skipif(not shutil.which("man"), reason="needs man")
def test_manuals_are_installed_where_man_lacks_them(laptop):
    laptop.env = {"MANPATH": str(manual_folder())}
    assert checks(laptop)["manuals"]["state"] == "warning"
    laptop.teleport("setup")
    assert "encrypts sessions" in laptop.sh("man git-teleport-key")


@pytest.mark.usefixtures("key")
def test_doctor_tries_the_store_and_leaves_nothing(laptop, origin):
    remote = Repo(origin)
    laptop.git("config", "teleport.store", "remote:origin")
    laptop.git("config", "teleport.prePush.send", "true")
    found = checks(laptop)
    assert [found[name]["state"] for name in ("git", "store", "hook")] == ["ok", "ok", "warning"]
    assert remote.git("for-each-ref", "refs/teleport") == ""
    for setting, symptom in [("uploadpack", "does not give it back"), ("receive", "not accept")]:
        remote.git("config", f"{setting}.hideRefs", "refs/teleport")
        assert symptom in checks(laptop)["store"]["detail"]


def test_doctor_reports_every_fault_with_its_fix(tmp_path):
    outside = Repo(tmp_path)
    assert outside.teleport("doctor").returncode == 0
    outside.git("config", "--global", "teleport.env", "gone")
    found = checks(outside, "--store", "remote:origin")
    assert found["env local"]["state"] == "ok"
    assert found["keyring"]["state"] == "warning"
    assert [name for name in found if found[name]["state"] == "failed"] == [
        "key",
        "store",
        "env gone",
    ]
    assert all(check["fix"] for check in found.values() if check["state"] != "ok")
    assert outside.teleport("doctor", "--store", "remote:origin", check=False).returncode == 1
    outside.git("config", "--global", "teleport.keyFile", tmp_path / "key")
    assert checks(outside)["keyring"]["state"] == "ok"
