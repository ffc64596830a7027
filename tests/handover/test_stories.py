"""`send --for`, from both ends."""

import re
import shlex
import stat
from pathlib import Path

import pytest

from git_teleport import Failure, NotFound, Refusal
from tests.support.agents import ClaudeTranscript
from tests.support.hub import hub  # noqa: F401
from tests.support.programs import need
from tests.support.repos import Repo

TOKEN = "ghp_" + "a1B2c3" * 6
GUIDE = Path(__file__).parents[2] / "docs/sharing.md"


def refusal(action, *arguments, **options):
    with pytest.raises(Failure) as raised:
        action(*arguments, **options)
    return raised.value


def test_two_strangers_to_setup_go_back_and_forth_through_their_remote(
    alice, bob, person, tmp_path
):
    before = alice.private_state()
    said = alice.teleport("send", "--for", bob.ssh_key()).stdout
    command = shlex.split(said.partition("They resume it with: ")[2])
    first = command[3]
    assert alice.private_state() == before

    outside = Repo(tmp_path / "nowhere", bob.env)
    outside.path.mkdir()
    outside.run(*command)
    assert Repo(outside.path / "origin").state() == alice.state()
    assert f"git teleport send --for {first}" in bob.run(*command).stdout
    assert bob.state() == alice.state()
    assert not bob.git("config", "--get-regexp", "^teleport", check=False)
    assert refusal(person("eve").using(command[-1]).resume, first).code == "not_for_you"

    # Her work is as it left, so his answer replaces it, though he has rewritten her commit.
    bob.sh("git commit -q --amend --only -m better; echo bob >>untracked")
    answer = bob.using().send(recipients=first)
    assert alice.using().resume(answer.id).sender == "bob"
    assert alice.state() == bob.state()

    # Both go on, in a file that no commit has. The base is fetched, since no copy is left.
    alice.sh("sed -i 1ialice untracked; rm -r .git/seed/lines/shared")
    bob.sh("echo more >>untracked")
    again = bob.using().send(recipients=first)
    assert "--merge" in refusal(alice.using().resume, again.id).hint
    alice.using().resume(again.id, merge=True)
    assert alice.read("untracked") == "alice\nnew\nbob\nmore\n"
    bob.using().resume(alice.using().send(recipients=again.id).id)
    assert alice.state() == bob.state()

    assert {each.id for each in bob.using().sessions()} == {answer.id, again.id}
    assert "alice" in bob.teleport("show", first).stdout
    assert "+new" in bob.teleport("diff", first).stdout
    assert refusal(bob.using().remove, first).code == "forbidden"
    assert alice.using().remove(first) == [first]
    assert first not in alice.git("ls-remote", "origin")
    assert isinstance(refusal(bob.using().resume, first), NotFound)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["remote", "directory", "encrypted"])
def test_it_is_in_nobodys_lines_and_nothing_prunes_it(alice, bob, person, tmp_path, kind):
    store = "remote:origin" if kind == "remote" else str(tmp_path / "store")
    alice.set_up(store, encrypt=kind == "encrypted")
    bob.set_up(store, encrypt=kind == "encrypted")
    key = bob.teleport("key", "public").stdout.strip()
    handed = alice.using().send(recipients=key)
    for each in (alice, bob):
        assert refusal(each.using().resume).code == "not_found"  # and not "import their key"
        assert each.using().gc(0, all=True, force=True).deleted == []
    assert bob.using().sessions(all=True) == []
    assert all(line.id is None for line in bob.using().status(all=True).lines)

    own = alice.using().send()
    assert not own.already_sent
    assert not alice.using().send(recipients=key).already_sent
    assert alice.using().send().already_sent
    assert [(line.state, line.id) for line in alice.using().status().lines] == [("synced", own.id)]
    assert alice.using().remove("topic") == [own.id]

    desktop = person("desktop")
    desktop.env["GIT_TELEPORT_KEY_FILE"] = alice.env["GIT_TELEPORT_KEY_FILE"]
    assert handed.id in [each.id for each in desktop.using(store).sessions()]
    for each in (desktop, bob):
        each.using(store).resume(handed.id)
        assert each.state() == alice.state()
    assert desktop.using(store).remove(handed.id) == [handed.id]


def test_only_the_work_that_was_named_goes(alice, bob, tmp_path, monkeypatch):
    store, key = tmp_path / "store", bob.ssh_key()
    store.mkdir()
    store.chmod(0o770)
    alice.set_up(store, encrypt=True)
    alice.sh(
        "git remote remove origin; echo .env >>.git/info/exclude; echo MODE=mine >.env;"
        "git config seed.include .env; git config teleport.transcript auto"
    )
    monkeypatch.setenv("HOME", str(alice.home))
    ClaudeTranscript(alice.path).exchange(f"use {TOKEN}", "I will")
    own = alice.using().send()  # which has all of these, and base seeds

    handed = alice.using().send(recipients=key)
    [record] = [each for each in alice.using().sessions() if each.id == handed.id]
    assert len(record.file_ids) == 1
    assert own.id not in repr(record)
    arrived = bob.using(store).resume(handed.id, into=tmp_path / "new")
    assert not arrived.transcript
    assert not (tmp_path / "new/.env").exists()
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (store / "shared").rglob("*")}
    assert modes == {0o770, 0o660}

    stopped = refusal(alice.using().send, recipients=key, transcript="auto")
    assert (stopped.code, "encrypt" in stopped.hint) == ("secret_in_transcript", False)
    named = alice.using().send(recipients=key, include=".env", transcript="auto", redact=True)
    assert bob.using(store).resume(named.id, into=tmp_path / "other").transcript
    assert (tmp_path / "other/.env").exists()

    alice.sh(f"echo {TOKEN} >leak; git add leak; git commit -qm x leak; git rm -q leak")
    files = sorted(store.rglob("*"))
    for dry_run in (True, False):
        assert refusal(alice.using().send, recipients=key, dry_run=dry_run).code == "secret_found"
    assert sorted(store.rglob("*")) == files


def test_an_answer_from_a_renamed_branch_merges_and_one_after_an_undo_reverts_nothing(
    alice, bob, person, tmp_path
):
    carol = person("carol")
    keys = [bob.ssh_key(), carol.ssh_key()]
    alice.git("branch", "-M", "main")
    handed = alice.using().send(recipients=keys)
    bob.write("b", "his own\n")
    assert isinstance(refusal(bob.using().resume, handed.id), Refusal)
    beside = Repo(bob.using().resume(handed.id, worktree=True).directory)
    beside.write("untracked", "new\nbob\n")
    answer = bob.using(path=beside.path).send(recipients=handed.id)
    assert refusal(carol.using().resume, answer.id).code == "not_for_you"
    alice.write("later", "later\n")
    assert alice.using().resume(answer.id, merge=True).branch == "main"
    assert (alice.read("untracked"), alice.read("later")) == ("new\nbob\n", "later\n")

    carol.using().resume(handed.id)
    carol.using().undo()
    carol.write("hers", "carol\n")
    files = alice.files()
    alice.using().resume(carol.using().send(recipients=handed.id).id, merge=True)
    assert alice.files() == files | {"hers": (False, b"carol\n")}
    assert alice.using().send(recipients=handed.id, dry_run=True).recipients == handed.recipients


@pytest.mark.slow
def test_a_hub_keeps_ciphertext_and_gives_it_to_users_that_are_named(alice, bob, hub):  # noqa: F811
    users = hub.user(), hub.user()
    alice.env |= users[0].env
    bob.env |= users[1].env
    handed = alice.using().send("private title", recipients=bob.ssh_key())
    assert "private title" not in users[0].request("GET", f"/v1/sessions/{handed.id}").text
    assert isinstance(refusal(bob.using().resume, handed.id), NotFound)
    alice.run(*shlex.split(handed.notes[-1].partition(": ")[2].replace("USER", users[1].name)))
    bob.run(*handed.command)
    assert bob.state() == alice.state()
    assert bob.using().sessions(all=True) == []
    assert alice.using().gc(0, all=True).deleted == []
    assert [each.title for each in alice.using().sessions(all=True)] == ["private title"]
    assert alice.using().remove(handed.id) == [handed.id]


def test_the_guide_recovers_it_with_stock_age_and_git(alice, bob):
    need("age")
    handed = alice.using().send(recipients=bob.ssh_key())
    script = re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.S)[-1]
    bob.sh(script.replace("u4k7m2xq", handed.id))
    assert bob.files() == alice.files()
