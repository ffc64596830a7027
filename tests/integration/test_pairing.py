"""One `setup` for each machine, and one line between them."""

import shutil
import textwrap
from pathlib import Path

import pytest

from git_teleport import Failure
from git_teleport.integration.setup.pairing import parse_pairing
from git_teleport.stores.directory import DirectoryStore
from git_teleport.stores.encryption import conversion
from tests.integration.terminal import terminal
from tests.support.hub import hub  # noqa: F401
from tests.support.machines import api, machines, paired, set_up  # noqa: F401
from tests.support.repos import Repo
from tests.support.secret_service import secret_service  # noqa: F401
from tests.support.service import stand_in_manager

# ruff: noqa: F811 (the fixtures above)
SETUP = ("git", "teleport", "setup", "--no-man", "--no-completion")


def home_of(repo):
    return Repo(repo.env["HOME"], repo.env)


def failure_of(action, *arguments, **options):
    with pytest.raises(Failure) as caught:
        action(*arguments, **options)
    return caught.value


def hop(source, target):
    source.sh("echo more >>a")
    api(source).send()
    api(target).resume()
    assert target.state() == source.state()


def converse(repo, exchanges, *options, until="Next: "):
    with terminal(repo, *SETUP, *options) as screen:
        for question, answer in exchanges:
            screen.expect(question)
            screen.type(f"{answer}\n")
        screen.expect(until)
    return screen.seen


def test_two_terminals_outside_any_repository_pair_every_one(machines, repo, tmp_path):
    laptop, desktop = machines
    first = [("press Enter: ", ""), ("Store [remote:origin]: ", ""), ("Keep secrets in", "")]
    seen = converse(home_of(laptop), [*first, ("to carry", ".env"), ("aliases", "n")])
    line = api(laptop).pairing_line()
    assert line in seen
    wrapped = "\r\n".join(textwrap.wrap(f'"{line}"', 60, break_on_hyphens=False))
    second = [("press Enter: ", wrapped), ("Keep secrets in", ""), ("aliases", "n")]
    seen = converse(home_of(desktop), second)
    assert "AGE-SECRET" not in seen and "Carried: .env" in seen
    home_of(desktop).teleport("doctor")
    hop(laptop, desktop)

    Repo.clone(repo.path, tmp_path / "later.git", "--bare")
    there, here = (Repo.clone(tmp_path / "later.git", tmp_path / name) for name in ("x", "y"))
    there.env, here.env = desktop.env, laptop.env
    hop(there, here)
    assert "teleport" not in there.read(".git/config") + here.read(".git/config")


def test_without_a_terminal_only_invite_prints_the_secret_and_a_rerun_changes_nothing(machines):
    laptop, desktop = machines
    said = laptop.run(*SETUP, "--yes", "--plaintext", "--carry", ".env")
    assert "AGE-SECRET" not in said.stdout + said.stderr + str(
        laptop.json("teleport", "setup", "-n")
    )
    line = laptop.teleport("setup", "--invite").stdout
    untouched = home_of(desktop).files()
    for misuse in (["--join", line.strip()], ["--store", line.strip()]):
        said = desktop.run(*SETUP, *misuse, check=False)
        assert "history" in said.stderr and "AGE-SECRET" not in said.stderr
    assert "--plaintext" in desktop.error("teleport", "setup", "--join", input=line)["hint"]
    desktop.run(*SETUP, "--join", "--plaintext", "-n", input=line)
    assert home_of(desktop).files() == untouched
    desktop.run(*SETUP, "--join", "--plaintext", input=line)
    before = home_of(desktop).files(), home_of(laptop).files()
    set_up(desktop, line=line, plaintext=False)
    set_up(laptop, yes=True, carry=[".env"])
    assert (home_of(desktop).files(), home_of(laptop).files()) == before
    laptop.write("notes", line)
    assert failure_of(api(laptop).send).code == "secret_found"


def test_a_line_survives_wrapping_and_no_other_damage(machines):
    laptop, desktop = machines
    set_up(laptop, yes=True)
    line = api(laptop).pairing_line()
    pieces = [line[n : n + 31] for n in range(0, len(line), 31)]
    joints = (" ", "\r\n", "\n    ", "\n> ", "\\\n", "\u200b")
    for form in (f"\ufeff'{line}'\r\n", f"here: “{line}”.", *(j.join(pieces) for j in joints)):
        assert parse_pairing(form).key.line in line
    for n in range(len(line)):
        for damaged in (
            line[:n],
            line[n + 1 :],
            line[:n] + line[n + 1 :],
            f"{line[:n]}?{line[n + 1 :]}",
        ):
            assert line[60:90] not in repr(vars(failure_of(parse_pairing, damaged)))
    before = home_of(desktop).files()
    converse(
        desktop, [("machine: ", line[:-9]), ("Enter twice: ", "\n")], "--join", until="cut short"
    )
    assert home_of(desktop).files() == before


def test_sessions_under_another_key_are_asked_about(machines, tmp_path):
    laptop, desktop = machines
    theirs = set_up(laptop, yes=True).key
    laptop.make_wip()
    api(laptop).send()
    before = home_of(desktop).files()
    refusal = failure_of(set_up, desktop, yes=True)
    assert (refusal.code, refusal.details, home_of(desktop).files()) == (
        "key_needed",
        [theirs],
        before,
    )
    options = ("--store=remote:origin", "--plaintext", "--no-aliases", "--no-service", "--no-carry")
    assert theirs in converse(desktop, [("press Enter: ", api(laptop).pairing_line())], *options)

    desktop.env = {"HOME": str(tmp_path / "home")}  # a colleague
    assert theirs not in converse(desktop, [("press Enter: ", ""), ("new key?", "y")], *options)
    before = home_of(desktop).files()
    line = api(laptop).pairing_line()
    refusal = failure_of(set_up, desktop, line=line)
    assert (refusal.code, home_of(desktop).files()) == ("key_exists", before)
    desktop.sh(refusal.hint.split("'")[3], input=line)
    assert set_up(desktop, line=line).key == theirs


@pytest.mark.parametrize("is_same_person", [True, False])
def test_a_key_made_outside_a_repository_is_questioned_at_first_use(machines, is_same_person):
    laptop, desktop = machines
    set_up(home_of(laptop), yes=True)
    laptop.make_wip()
    api(laptop).sync()
    hasty = set_up(home_of(desktop), yes=True)
    for action in (lambda: set_up(desktop), api(desktop).sync, api(desktop).send):
        refusal = failure_of(action)
        assert refusal.code == "key_needed"
    if is_same_person:
        set_up(desktop, line=api(laptop).pairing_line())
        assert hasty.key in desktop.sh(f"git teleport key show --file {hasty.key_file}-{hasty.key}")
    else:
        desktop.sh(refusal.hint.split("'")[-2] + " --no-man --no-completion")
        desktop.write("mine", "work")
    assert api(desktop).sync().lines[0].done == ["took" if is_same_person else "sent"]
    if not is_same_person:
        assert failure_of(set_up, laptop, line=api(desktop).pairing_line()).code == "key_exists"


def test_a_slip_makes_no_folder_and_earlier_sessions_are_pointed_to(machines):
    laptop, desktop = machines
    laptop.make_wip()
    earlier, before = api(laptop).send(), laptop.files()
    for slip in ("origin", "box:teleport.git"):
        assert f"remote:{slip}" in failure_of(set_up, laptop, slip).hint
    answers = [("press Enter: ", ""), ("origin]: ", "folder"), ("origin]: ", "y")]
    seen = converse(laptop, answers, "--plaintext", "--no-aliases", "--no-service", "--no-carry")
    assert "Store: remote:origin" in seen and f"add --store {earlier.store}" in seen
    assert laptop.files() == before
    unjoined = desktop.error("teleport", "sync", "--store=remote:origin")
    assert "'git teleport setup'" in unjoined["hint"] and "key create" not in unjoined["hint"]


def test_a_key_with_its_public_half_beside_it_counts_once(machines):
    laptop, _ = machines
    laptop.sh("mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/id_ed25519")
    assert len(api(laptop).public_keys()) == 1


def test_a_project_that_was_merely_cloned_is_not_pushed_to(paired, tmp_path):
    laptop, desktop = paired
    project = Repo.init(tmp_path / "project")
    project.env = {"GIT_COMMITTER_EMAIL": "maintainer@example.com"}
    project.with_history()
    here, there = (Repo.clone(project.path, tmp_path / name) for name in ("x", "y"))
    here.env, there.env = laptop.env, desktop.env
    here.make_wip()
    refusal = failure_of(api(here).send)
    assert refusal.code == "foreign_remote"
    assert "someone else's" in here.teleport("doctor", check=False).stdout
    assert project.git("for-each-ref", "refs/teleport") == ""
    here.sh(refusal.hint.split("'")[1] + " --no-man --no-completion")
    hop(here, there)
    hop(there, here)  # the sessions that are there say as much

    for name, script in (
        ("pushed", "git push -q origin HEAD:mine"),
        ("alone", "git remote rm origin"),
    ):
        Repo.clone(project.path, tmp_path / f"{name}.git", "--bare")
        clone = Repo.clone(tmp_path / f"{name}.git", tmp_path / name)
        clone.env = laptop.env
        clone.sh(script)
    assert "git remote add origin URL" in failure_of(api(clone).send).hint
    pushed = Repo(tmp_path / "pushed", laptop.env)
    assert api(pushed).send().id
    for script in (
        "git -C ../pushed.git config receive.hideRefs refs",
        "git config remote.origin.receivepack false",
    ):
        pushed.sh(script)
        assert "setup --local" in failure_of(api(pushed).send, force=True).hint


def test_a_repositorys_own_store_and_key_go_on_serving(machines, tmp_path):
    laptop, desktop = machines
    desktop.env = laptop.env
    laptop.sh("git config teleport.store ~/plain; echo x >>a")
    desktop.sh("git config teleport.store remote:origin; git config teleport.keyFile ~/old")
    desktop.teleport("key", "create")
    sent = [api(each).send().id for each in machines]
    set_up(home_of(laptop), "~/synced", encrypt=True)
    assert [api(each).sessions()[0].id for each in machines] == sent


def test_a_folder_is_encrypted_with_its_sessions_and_found_at_another_path(machines, monkeypatch):
    laptop, desktop = machines
    here, there = Path(laptop.env["HOME"], "Sync/work"), Path(desktop.env["HOME"], "Dropbox/work")
    set_up(laptop, here)
    assert failure_of(set_up, laptop, carry=[".env"]).code == "not_encrypted"
    for word in ("hush", "hush-hush"):
        laptop.write("notes", word)
        api(laptop).send(word, self_contained=True)
    ids = [each.id for each in api(laptop).sessions()]

    def interrupted(session, source, target, stored):
        if target.encrypted:
            raise KeyboardInterrupt
        copy(session, source, target, stored)

    copy = conversion._copy
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(conversion, "_copy", interrupted)
        set_up(laptop, encrypt=True)
    assert set_up(laptop).converted == 2
    assert not any(
        b"hush" in text or b"git bundle" in text for _, text in Repo(here).files().values()
    )
    assert failure_of(set_up, laptop, encrypt=False).code == "encrypted"

    line = api(laptop).pairing_line()
    assert failure_of(set_up, desktop, line=line).code == "store_missing"
    shutil.copytree(here, there)
    assert failure_of(api(desktop, store=there).send).code in ("no_key", "no_keyring")
    assert failure_of(set_up, desktop, there).code == "key_needed"
    answers = [("machine: ", line), ("that folder here?", "~/Dropbox")]
    converse(desktop, answers, "--join", "--plaintext", "--no-aliases", "--no-service")
    assert [each.id for each in api(desktop).sessions()] == ids
    api(desktop).resume()
    assert desktop.state() == laptop.state()
    assert not conversion.plain_sessions(DirectoryStore(there))


def test_a_new_folder_is_offered_encryption_and_the_service(machines, tmp_path):
    laptop, _ = machines
    laptop.env |= stand_in_manager(tmp_path / "bin", "systemctl")
    answers = [("Encrypt what", ""), ("to carry", ""), ("in the background?", "y")]
    seen = converse(laptop, answers, "--store=~/Sync", "--plaintext", "--no-aliases")
    assert "every repository, encrypted" in seen and "with systemd" in seen
    assert f"the watching of {laptop.path}" in api(laptop).undo_setup()
    assert not any(name.endswith(".service") for name in home_of(laptop).files())


@pytest.mark.service
def test_a_keyring_keeps_both_secrets_and_a_locked_one_is_not_passed_over(
    machines, hub, secret_service
):
    laptop, desktop = machines
    user = hub.user()
    laptop.env["GIT_TELEPORT_TOKEN"] = user.token
    set_up(laptop, hub.url, encrypt=True)
    desktop.env |= secret_service.env
    desktop.run(*SETUP, "--join", input=api(laptop).pairing_line())
    assert not any(s in str(home_of(desktop).files()) for s in (user.token, "AGE-SECRET"))
    laptop.make_wip()
    api(laptop).send()
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()
    secret_service.lock()
    locked = desktop.error("teleport", "setup", "--store=remote:origin", "--plaintext")
    assert "unlock" in locked["hint"] and "keyFile" not in home_of(desktop).read(".gitconfig")


@pytest.mark.slow
@pytest.mark.parametrize("encrypt", [None, True])
def test_a_hubs_token_goes_in_the_line(machines, hub, encrypt):
    laptop, desktop = machines
    user = hub.user()
    assert "login" in set_up(laptop, hub.url).notes[0]
    options = ("--plaintext", "--no-aliases", "--no-service", "--no-carry")
    seen = converse(laptop, [("Token for", user.token)], *options)
    assert user.token not in seen
    set_up(laptop, encrypt=encrypt)
    assert set_up(desktop, line=api(laptop).pairing_line()).encrypted == bool(encrypt)
    hop(laptop, desktop)
