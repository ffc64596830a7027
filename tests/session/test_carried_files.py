"""Ignored files that travel because the user named them."""

import itertools
import random
import stat

import pytest

from git_teleport import Failure
from git_teleport.model.carried import Carried, CarriedFile
from git_teleport.stores.directory import DirectoryStore
from tests.support.hub import eventually
from tests.support.machines import api, machines, set_up  # noqa: F401
from tests.support.repos import Repo, sealed_environment
from tests.support.service import Watching

pytestmark = pytest.mark.slow

ENV = "A=1\n\nB=2\n\nC=3\n"


@pytest.fixture
def pair(machines, tmp_path):  # noqa: F811
    """The laptop has a .env, and has chosen to carry it. Only it has a rule to ignore it."""
    laptop, desktop = machines
    set_up(laptop, tmp_path / "store", encrypt=True)
    set_up(desktop, line=api(laptop).pairing_line())
    laptop.sh("echo '.env*' >>.git/info/exclude; echo other >.env.other")
    laptop.write(".env", ENV)
    set_up(laptop, everywhere=False, carry=[".env"])
    return machines


def state(repo):
    return api(repo).status().lines[0].state


def hop(source, target, script=":", **options):
    source.sh(script)
    assert not api(source).send().already_sent
    return api(target).resume(**options)


def test_they_go_there_and_back_merge_and_come_to_rest(pair):
    laptop, desktop = pair
    assert state(laptop) == "unsent"
    assert "carrying .env" in laptop.teleport("send").stdout
    assert state(desktop) == "behind"
    assert api(desktop).resume(dry_run=True).carried == [".env"] and ".env" not in desktop.files()
    assert "now carries .env" in desktop.teleport("resume").stdout
    assert desktop.read(".env") == ENV and ".env.other" not in desktop.files()
    assert stat.S_IMODE((desktop.path / ".env").stat().st_mode) == 0o600
    assert desktop.git("status", "--porcelain") == ""

    desktop.sh("sed -i s/A=1/A=there/ .env")
    assert state(desktop) == "unsent"
    desktop.teleport("watch", "--once")
    laptop.sh("sed -i s/C=3/C=here/ .env")
    assert api(laptop).resume().carried == [".env"]
    assert laptop.read(".env") == "A=there\n\nB=2\n\nC=here\n"
    laptop.teleport("hook", "install")
    laptop.sh("git config teleport.prePush.send true; git push -q origin HEAD:other")
    api(desktop).resume()
    assert desktop.read(".env") == laptop.read(".env")
    assert [state(each) for each in pair] == ["synced"] * 2
    assert api(laptop).send().already_sent


def test_sync_carries_merges_and_undoes_them(machines):  # noqa: F811
    laptop, desktop = machines
    set_up(laptop, yes=True)
    set_up(desktop, line=api(laptop).pairing_line())
    laptop.sh("echo .env >.gitignore; git config teleport.carry .env; git branch idle")
    laptop.write(".env", ENV)

    def deeds(*order):
        return [[d for line in api(each).sync().lines for d in line.done] for each in order]

    assert deeds(laptop, desktop) == [["sent"], ["took"]]
    assert desktop.state() == laptop.state() and ".env" not in desktop.read(".git/info/exclude")
    laptop.sh("sed -i s/A=1/A=x/ .env")
    desktop.sh("sed -i s/C=3/C=y/ .env")
    deeds(laptop, desktop, laptop)
    assert laptop.read(".env") == desktop.read(".env") == "A=x\n\nB=2\n\nC=y\n"
    assert deeds(desktop, laptop) == [[], []]

    for script in (
        "echo D=4 >>.env",
        "echo E=5 >>.env; git switch -q idle; git commit -qm 1 --allow-empty; git switch -q main",
    ):
        before = desktop.private_state()
        laptop.sh(script)
        deeds(laptop, desktop)
        api(desktop).undo()
        assert desktop.private_state() == before
        deeds(desktop)
    laptop.sh("sed -i s/B=2/B=x/ .env")
    desktop.sh("sed -i s/B=2/B=y/ .env")
    deeds(laptop)
    stuck = desktop.teleport("sync", check=False)
    assert (stuck.returncode, "resume --stash" in stuck.stdout) == (1, True)
    api(desktop).resume(stash=True)
    deeds(desktop, laptop)
    assert "B=x" in laptop.read(".env") == desktop.read(".env")
    assert deeds(desktop, laptop) == [[], []]


@pytest.mark.parametrize("ending", ["git branch -qD topic", "git branch -f topic main"])
def test_they_outlast_the_branch_that_they_were_sent_on(pair, ending):
    laptop, desktop = pair
    laptop.sh("git switch -qc topic; git commit -qm topic --allow-empty")
    api(laptop).sync()
    laptop.sh(f"git switch -q main; git commit -qm main --allow-empty; git push -q; {ending}")
    api(laptop).sync()
    api(desktop).sync()
    assert desktop.read(".env") == ENV
    assert not any(line.done for each in pair for line in api(each).sync().lines)


def test_two_services_pass_an_edit_to_and_fro(pair):
    laptop, desktop = pair
    with Watching(laptop, follow=True, settle=0.1), Watching(desktop, follow=True, settle=0.1):
        eventually((desktop.path / ".env").exists)
        for source, target in ((desktop, laptop), (laptop, desktop)):
            source.sh("echo MORE=1 >>.env")
            eventually(lambda: target.read(".env") == source.read(".env"))  # noqa: B023
    assert laptop.read(".env").count("MORE") == 2


def test_merging_on_both_sides_at_once_ends_quietly(pair):
    laptop, desktop = pair
    hop(laptop, desktop)
    for machine, edit in zip(pair, ("s/A=1/A=x/", "s/C=3/C=y/"), strict=True):
        machine.sh(f"sed -i {edit} .env")
        api(machine).send()
    for step in ("resume", "send", "resume"):
        for machine in pair:
            getattr(api(machine), step)()
    assert laptop.read(".env") == desktop.read(".env") == "A=x\n\nB=2\n\nC=y\n"
    assert [state(each) for each in pair] == ["synced"] * 2


@pytest.mark.parametrize("seed", [2, 3])
def test_three_machines_that_each_edit_a_line_never_conflict(pair, origin, tmp_path, seed):
    """These days have merges that cross, and bases that one machine never took."""
    third = Repo.clone(origin, tmp_path / "third")
    third.env = {"HOME": sealed_environment(tmp_path / "third-home", "")["HOME"]}
    set_up(third, line=api(pair[0]).pairing_line())
    trio, chance, values = [*pair, third], random.Random(seed), {"A": 1, "B": 2, "C": 3}
    hop(*pair)
    api(third).resume()
    day = ((chance.randrange(3), chance.choice("essrre")) for _ in range(50))
    evening = ((number, action) for number in (0, 1, 2, 0, 1, 2) for action in "rs")
    for step, (number, action) in enumerate(itertools.chain(day, evening)):
        machine, name = trio[number], "ABC"[number]
        if action == "e":
            values[name] = chance.choice([step, 1])
            machine.sh(f"sed -i 's/^{name}=.*/{name}={values[name]}/' .env")
        elif action == "s":
            api(machine).send()
        else:
            assert not api(machine).resume(merge=True).conflicts
    expected = "\n".join(f"{name}={value}\n" for name, value in values.items())
    assert [(each.read(".env"), state(each)) for each in trio] == [(expected, "synced")] * 3


@pytest.mark.parametrize("work", [":", "echo 1 >>a"])
def test_an_edit_is_not_lost_under_work_that_looked_the_same(pair, work):
    laptop, desktop = pair
    hop(laptop, desktop, work)
    desktop.sh("echo D=4 >>.env")
    api(desktop).send()
    assert state(laptop) == "behind"
    laptop.sh("echo 2 >>b")
    api(laptop).send()
    api(laptop).resume(merge=True)
    assert laptop.read(".env") == ENV + "D=4\n"


def test_a_copy_that_differs_is_never_lost(pair):
    laptop, desktop = pair
    desktop.write(".env", "MINE=1\n")
    laptop.make_wip()
    api(laptop).send()
    refused = desktop.teleport("resume", check=False)
    assert (refused.returncode, desktop.read(".env")) == (1, "MINE=1\n")
    assert desktop.read("a") == laptop.read("a")
    assert desktop.sh("cat .git/teleport/kept/*/.env") == ENV and "kept/" in refused.stdout
    assert any("in conflict" in note for note in api(desktop).send(force=True).notes)
    assert not api(laptop).resume().conflicts and state(desktop) == "diverged"

    assert api(desktop).resume(merge=True, allow_conflicts=True).conflicts == [".env"]
    assert "MINE=1" in desktop.read(".env") and ENV in desktop.read(".env")
    assert api(desktop).send().already_sent  # markers stay here
    api(desktop).undo()
    assert (desktop.read(".env"), desktop.read("a")) == ("MINE=1\n", laptop.read("a"))

    api(desktop).resume(stash=True)
    assert desktop.read(".env") == ENV and "MINE=1" in desktop.sh("cat .git/teleport/kept/*/.env")
    hop(laptop, desktop, "echo D=4 >>.env; echo more >>b")
    desktop.sh("echo LATER=1 >>.env")
    api(desktop).undo()
    assert desktop.read(".env") == ENV and "more" not in desktop.read("b")
    assert "LATER=1" in desktop.sh("cat .git/teleport/kept/*/.env")


def test_they_belong_to_the_work_tree_and_not_to_a_branch(pair, tmp_path):
    laptop, desktop = pair
    hop(laptop, desktop, "git switch -qc one; echo 1 >>a; git commit -qam one")
    hop(laptop, desktop, "git switch -qc two main; echo 2 >>b; echo NEW=1 >>.env")
    api(desktop).resume("one")
    assert desktop.read(".env") == ENV + "NEW=1\n"
    api(laptop).resume(into=tmp_path / "fresh")
    assert Repo(tmp_path / "fresh").read(".env") == ENV + "NEW=1\n"

    laptop.sh("git worktree add -qb three ../linked; echo PORT=2 >../linked/.env")
    linked = Repo(tmp_path / "linked", laptop.env)
    linked.make_wip()
    api(linked).send()
    assert not api(laptop).resume("two").conflicts
    hop(desktop, laptop, "git clean -qfx; echo 3 >>a", id="one")
    assert laptop.read(".env") == ENV + "NEW=1\n" and ".env" not in desktop.files()


@pytest.mark.parametrize("everywhere", [False, True])
def test_removing_the_choice_spreads_and_old_sessions_do_not_bring_it_back(pair, everywhere):
    laptop, desktop = pair
    if everywhere:
        set_up(desktop, carry=[".env"])
    old = hop(laptop, desktop, "git switch -qc old; echo 1 >>a; git commit -qam 1").id
    laptop.sh("git switch -q main")
    assert set_up(laptop, no_carry=True).carry == []
    assert ".env is no longer carried" in hop(laptop, desktop).notes
    api(desktop).resume(old)
    hop(desktop, laptop, "echo SECRET=1 >>.env; echo 2 >>a", id="old")
    assert laptop.read(".env") == ENV
    set_up(desktop, everywhere=False, carry=[".env"])
    hop(desktop, laptop)
    assert laptop.read(".env") == ENV + "SECRET=1\n"


def test_they_go_nowhere_else_unasked(pair, tmp_path):
    laptop, desktop = pair
    hop(laptop, desktop, "echo 1 >>a")
    for number, machine in enumerate(pair):
        plain, copy = api(machine, store=tmp_path / "plain"), tmp_path / f"copy-{number}"
        plain.resume(plain.send(force=True).id, into=copy)
        machine.sh(
            f"git seed create ../{number}.seed; git seed restore ../{number}.seed ../s{number}"
        )
        assert ".env" not in {*Repo(copy).files(), *Repo(tmp_path / f"s{number}").files()}
    assert ".env" not in str(Repo(tmp_path / "plain").files())
    colleague = Repo.clone(laptop.path, tmp_path / "colleague")
    set_up(colleague, tmp_path / "store", new_key=True)
    shared = api(laptop).send(recipients=api(colleague).public_keys()[0].key)
    api(colleague).resume(shared.id)
    assert ".env" not in colleague.files() and "carry" not in colleague.read(".git/config")
    set_up(colleague, everywhere=False, carry=[".env.other"])
    colleague.sh("echo .env.other >>.git/info/exclude; echo theirs >.env.other")
    api(laptop).resume(api(colleague).send(recipients=shared.id).id)
    assert "other" not in laptop.read(".git/config") and laptop.read(".env.other") == "other\n"
    job = api(desktop).run(["test", "!", "-e", ".env"])
    assert job.wait().exit_code == 0
    laptop.sh("echo D=4 >>.env; echo 2 >>a")
    api(laptop).send(exclude=".env")
    api(desktop).resume()
    assert desktop.read(".env") == ENV


def test_a_record_that_anyone_could_have_written_has_no_say(machines, tmp_path):  # noqa: F811
    laptop, desktop = machines
    set_up(desktop, folder := tmp_path / "shared")
    laptop.make_wip()
    sent = api(laptop, store=folder).send().id
    forged = Carried({".env": 1}, {".env": CarriedFile(("0" * 32,), "file_0")})
    with DirectoryStore(folder).draft(sent) as draft:
        draft.amend(metadata=DirectoryStore(folder).session(sent).with_sections(forged).metadata)
    api(desktop).resume()
    set_up(desktop, encrypt=True)
    api(desktop).resume(sent)
    assert "carry" not in desktop.read(".git/config") and state(desktop) == "synced"


def test_folders_and_globs_bad_names_and_things_in_the_way(pair, tmp_path):
    laptop, desktop = pair
    for name in ("../x", "/etc/hosts", ".", ".git/config", "", "a\nb"):
        with pytest.raises(Failure, match="does not name files"):
            set_up(laptop, carry=[name])
    laptop.sh(
        "printf 'local\\nlinked\\n' >>.git/info/exclude; mkdir local linked; echo 1 >d/.env; echo 2 >linked/x;"
        "printf '\\0\\1' >'local/ü [1]'; ln -s ../a local/link; git config --add teleport.carry '**/.env'"
    )
    set_up(laptop, everywhere=False, carry=["local/", "linked"])
    desktop.sh("mkdir ../outside; ln -s ../outside linked; echo linked >>.git/info/exclude")
    assert sorted(hop(laptop, desktop).carried) == [".env", "d/.env", "local/ü [1]"]
    assert not Repo(tmp_path / "outside").files() and desktop.git("status", "--porcelain") == ""
    assert "not carried: local/link (a symlink)" in api(laptop).send(force=True).notes
    laptop.sh("touch local/{1..100}")
    with pytest.raises(Failure, match="at most 100"):
        api(laptop).send()


def test_each_arrival_is_listed_and_can_be_undone_and_redone(pair):
    laptop, desktop = pair
    hop(laptop, desktop, "echo 1 >>a; chmod +x .env")
    hop(laptop, desktop, "echo D=4 >>.env")
    laptop.sh("echo E=5 >>.env")
    api(laptop).sync()
    assert api(desktop).sync().undoable
    listed = desktop.json("teleport", "undo", "--list")
    assert [(each["action"], each["lines"]) for each in listed] == [
        ("sync", [".env"]),
        ("resume", [".env"]),
        ("resume", []),
    ]
    latest = desktop.private_state()
    api(desktop).undo(dry_run=True)
    assert desktop.private_state() == latest
    for number, content in ((1, ENV + "D=4\n"), (4, ENV), (6, None)):
        api(desktop).undo(number)
        assert (desktop.read(".env") if ".env" in desktop.files() else None) == content
        api(desktop).undo()
        assert (desktop.read(".env"), state(desktop)) == (laptop.read(".env"), "synced")
    desktop.sh("test -x .env")
    before = desktop.json("teleport", "undo", "--list")
    desktop.teleport("undo", "--drop", "1")
    assert len(desktop.json("teleport", "undo", "--list")) == len(before) - 1


def test_one_undo_takes_back_a_syncs_files_in_every_work_tree(pair, tmp_path):
    laptop, desktop = pair
    laptop.sh(
        "git worktree add -qb two ../linked; echo PORT=2 >../linked/.env; echo 1 >>../linked/a"
    )
    desktop.sh("git worktree add -qb two ../other")
    other = Repo(tmp_path / "other", desktop.env)
    for script in (":", "echo D=4 | tee -a .env >>../linked/.env"):
        laptop.sh(script)
        for each in pair:
            api(each).sync()
    api(other).undo()
    assert (desktop.read(".env"), other.read(".env")) == (ENV, "PORT=2\n")
    api(desktop).undo()
    assert (desktop.read(".env"), other.read(".env")) == (ENV + "D=4\n", "PORT=2\nD=4\n")


def test_they_stay_private_on_a_branch_that_does_not_ignore_them(pair, tmp_path):
    laptop, desktop = pair
    set_up(laptop, everywhere=False, carry=["mine.yml"])
    hop(
        laptop,
        desktop,
        "git switch -qc new; echo mine.yml | tee mine.yml >.gitignore; git add .; git commit -qm rule",
    )
    for machine in pair:
        machine.sh("git switch -q main")
        plain = api(machine, store=tmp_path / "plain")
        assert api(machine).run(["test", "!", "-e", "mine.yml"]).wait().exit_code == 0
        assert (
            "--include mine.yml" in machine.teleport("send", "--store", tmp_path / "plain").stdout
        )
    assert not plain.send(include="mine.yml").left_behind
    api(desktop).sync()
    api(laptop).sync()
    hop(laptop, desktop, "echo more >>a")
    assert desktop.read("mine.yml") == "mine.yml\n" and state(desktop) == "synced"


def test_they_follow_a_repository_to_a_store_of_its_own(pair):
    laptop, desktop = pair
    api(laptop).sync()
    setup = "--no-man --no-completion"
    said = laptop.sh(f"git teleport setup --local --store remote:origin {setup}")
    assert [len(api(laptop).sync().lines) for _ in range(2)] == [1, 0]
    invite, join = (line.partition(": ")[2] for line in said.splitlines()[-3:-1])
    desktop.sh(f"{join} {setup}", input=laptop.sh(invite))
    assert api(desktop).sync().store == "remote:origin" and desktop.read(".env") == ENV
