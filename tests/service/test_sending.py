"""What the service notices, and what it does when it cannot go on."""

import json
import os
import shutil
import sys

import pytest

from git_teleport.repo.checkout import Checkout
from git_teleport.session.service import feed, file_events, service
from git_teleport.session.service.alarm import Alarm
from git_teleport.session.service.lookout import Lookout
from git_teleport.stores.directory import DirectoryStore
from tests.support.hub import eventually
from tests.support.repos import Repo
from tests.support.service import Watching, service_process, teleport_in

pytestmark = pytest.mark.slow

SECRET = "ghp_" + "Zq8rT2mK9xW4vB7nL1cY6hJ3sD5fG0pAe2Uo"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")


def exhausted():
    events = file_events.Inotify()
    events.allowance = 0
    return events


def test_work_is_due_once_it_rests_or_has_never_rested_and_failures_back_off():
    alarm = Alarm()
    alarm.succeeded(300)
    alarm.unsettle(5, 10)
    alarm.hurry(6)
    assert alarm.due == 15
    for now in range(10, 125, 5):
        alarm.unsettle(now, 10)
    assert alarm.due == 125
    retries = []
    for _ in range(7):
        alarm.failed(1000)
        retries.append(alarm.due - 1000)
    assert retries == [15, 30, 60, 120, 240, 300, 300]


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(file_events.Inotify, marks=on_linux),
        pytest.param(exhausted, marks=on_linux),
        file_events.RecursiveEvents,
    ],
)
def test_every_kind_of_change_is_sent(machines, origin, events, monkeypatch, tmp_path):
    laptop, desktop = machines
    monkeypatch.setattr(service, "open_file_events", events)
    laptop.sh(f"git submodule add -q {origin} inner; git commit -qm inner")
    teleport_in(laptop).install_service()
    store = DirectoryStore(tmp_path / "store")
    with Watching(laptop, all=True, settle=0.3) as watching:
        watching.wait_for("sent")
        for count, script in enumerate(
            [
                "mkdir -p new/deep; echo 1 >new/deep/f",
                "echo 2 >>new/deep/f",
                "git add new",
                "git commit -qm new",
                "echo edited >inner/d/x",
                "git worktree add -q -b side ../side",
                "echo there >../side/a",
            ],
            2,
        ):
            laptop.sh(script)
            last = watching.wait_for("sent", count)
        assert last.work_tree == str(tmp_path / "side")
        store.delete_sessions([s.id for s in store.sessions() if s.work.branch == "side"])
        watching.wait_for("sent", count + 1)  # since its tip has vanished
    assert not watching.heard("problem")
    for branch, sender in (("main", laptop), ("side", Repo(tmp_path / "side"))):
        teleport_in(desktop).resume(branch, into=tmp_path / f"{branch}-copy")
        assert Repo(tmp_path / f"{branch}-copy").files() == sender.files()


@on_linux
def test_what_is_ignored_costs_no_watch_and_wakes_nobody(laptop):
    laptop.sh("printf 'node_modules/\\n*.log' >.gitignore; mkdir -p node_modules/a/b; touch x.log")
    events, checkout, woken = file_events.Inotify(), Checkout.at(laptop.path), []
    lookout, fence = Lookout(events, lambda: woken.append(True), 1), []
    lookout.look(checkout), lookout.look(checkout), woken.clear()
    with open(f"/proc/self/fdinfo/{events._descriptor}") as watches:
        assert watches.read().count("inotify wd") == len([".", "d", "e", ".git", ".git/info"])
    events.watch(lambda *heard: fence.append(heard), {os.fsencode(laptop.path.parent)})
    laptop.sh("echo 1 >node_modules/a/b/c; echo 1 >>x.log; sleep 0.1; touch ../fence")
    assert eventually(lambda: fence) and not woken
    laptop.write("d/x", "work")
    assert eventually(lambda: woken) and lookout.look(checkout)
    events.close()


def test_a_problem_is_shown_and_announced_once_and_clears(machines, tmp_path):
    laptop, _ = machines
    told = tmp_path / "told"
    laptop.git(
        "config", "teleport.notifyCommand", f'cat >>{told}; echo "$GIT_TELEPORT_TITLE" >{told}2'
    )
    laptop.teleport("watch", "--install", "--settle", "0.1")
    assert "Service: not running" in laptop.teleport("status").stdout

    def problems():
        return teleport_in(laptop).status(offline=True).service.problems

    def checks():
        found = laptop.json("teleport", "doctor", check=False)["checks"]
        return {each["name"].split()[0]: each["state"] for each in found}

    assert checks()["service"] == "failed"
    laptop.write("notes", SECRET)
    with Watching(laptop, all=True):
        eventually(problems)
        assert laptop.error("teleport", "watch", "--all")["code"] == "already_watched"
        assert "--install" in laptop.error("teleport", "watch")["hint"]
    laptop.write("notes", f"\n{SECRET}")
    with Watching(laptop, all=True) as watching:  # neither a restart nor another line is news
        eventually(lambda: "notes:2" in problems()[0].details[0])
        said = laptop.teleport("status").stdout
        assert "cannot send from" in said and "notes:2" in said and SECRET not in said
        assert laptop.json("teleport", "status")["service"]["problems"][0]["task"] == "send"
        assert (checks()["service"], checks()["send"]) == ("ok", "failed")
        laptop.write("notes", "harmless")
        watching.wait_for("sent")
        eventually(lambda: not problems())
        assert laptop.json("teleport", "watch", "--once") == {"id": None}
    assert json.loads(told.read_text())["path"] == str(laptop.path)
    assert (tmp_path / "told2").read_text().startswith("laptop: ")


def test_it_finds_a_repository_that_has_moved_but_not_a_copy(machines, tmp_path):
    laptop, _ = machines
    teleport_in(laptop).install_service()
    shutil.copytree(laptop.path, tmp_path / "a-copy")
    with Watching(Repo(tmp_path, laptop.env), all=True, settle=0.1) as watching:
        watching.wait_for("sent")
        for count, place in enumerate(["projects/near", ".hidden/far"], 2):
            os.renames(laptop.path, tmp_path / place)
            laptop.path = tmp_path / place
            laptop.write("a", place)
            if count == 3:
                assert watching.wait_for("problem").failure.code == "repository_missing"
                assert teleport_in(laptop).status().service.watched
            assert watching.wait_for("sent", count).work_tree == str(laptop.path)


def test_a_deleted_repository_has_one_problem_and_its_hint_works(machines, tmp_path):
    laptop, _ = machines
    outside = Repo(tmp_path, laptop.env)
    teleport_in(laptop).install_service()
    laptop.write("note", "ghp_" + "a1B2c3" * 6)
    with Watching(outside, all=True, settle=0.1) as watching:
        watching.wait_for("problem")
        os.rename(laptop.path / ".git", tmp_path / ".wastebasket")
        assert watching.wait_for("problem", 2).failure.code == "repository_missing"
        assert len(teleport_in(outside).status().service.problems) == 1
    assert teleport_in(outside).uninstall_service().repositories == []


def test_a_git_remote_is_asked_once_a_minute_at_most_and_less_when_idle(monkeypatch):
    class Remote:
        location = "remote:origin"

    monkeypatch.setattr(feed.Feed, "_run", lambda self: None)
    asking = feed.Feed(None, feed.Subscriber(store := Remote(), {}, lambda _: None))
    store.session_ids, pauses = lambda known: {"aaaaaaaa"}, []
    for _ in range(30):
        asking._ask(store, 0)
        pauses.append(asking._interval(is_folder=False, has_events=False))
    assert pauses == sorted(pauses) and (pauses[0], pauses[-1]) == (60, 900)
    asking.rouse()
    assert asking._interval(is_folder=False, has_events=False) == 60


def test_it_starts_again_as_the_program_that_replaced_it(machines, tmp_path):
    laptop, _ = machines
    program, log = tmp_path / "program", tmp_path / "log"
    script = f"#!{sys.executable}\nprint(VERSION, flush=True)\nimport git_teleport.__main__\n"
    program.write_text(script.replace("VERSION", "'the old one'"))
    program.chmod(0o755)
    teleport_in(laptop).install_service()
    command = (program, "watch", "--all")
    with open(log, "w") as file, service_process(laptop, "--settle=0.1", log=file, command=command):
        eventually(lambda: "Sent" in log.read_text())
        program.write_text(script.replace("VERSION", "'the new one'"))
        eventually(lambda: "the new one" in log.read_text())
        laptop.write("a", "later")
        eventually(lambda: "Sent" in log.read_text().partition("the new one")[2])


def test_it_rides_out_a_hub_that_goes_away(machines, start_hub):
    laptop, _ = machines
    laptop.env |= (hub := start_hub()).user().env
    teleport_in(laptop).install_service()
    with Watching(laptop, all=True, settle=0.1) as watching:
        watching.wait_for("sent")
        hub.kill()
        laptop.write("a", "offline")
        eventually(lambda: len(teleport_in(laptop).status(offline=True).service.problems) == 2)
        hub.start()
        watching.wait_for("sent", 2)
        eventually(lambda: not teleport_in(laptop).status(offline=True).service.problems)
    assert [each.failure.code for each in watching.heard("problem")] == ["hub_unreachable"]


def test_an_idle_git_remote_is_left_alone_and_ssh_may_not_prompt(machines, origin, tmp_path):
    laptop, _ = machines
    calls, ssh = tmp_path / "ssh-calls", tmp_path / "bin/ssh"
    ssh.write_text(f"""#!/bin/sh
case " $* " in *" -vG "*) exit 1;; esac  # which asks for its configuration, and connects nowhere
echo "$SSH_ASKPASS_REQUIRE $*" >>{calls}
for last; do :; done; eval "$last"
""")
    ssh.chmod(0o755)
    laptop.env["GIT_TELEPORT_KEY_FILE"] = str(tmp_path / "key")
    laptop.env["GIT_TELEPORT_STORE"] = f"remote:server.invalid:{origin}"
    laptop.sh("git teleport key create; echo edit >a; git teleport send")
    calls.unlink()
    with Watching(laptop, settle=0) as watching:
        eventually(lambda: calls.exists() and calls.read_text().count("\n") > 1)
        for _ in range(5):  # saved again, unchanged
            laptop.sh("echo edit >../saved; mv ../saved a; sleep 0.3")
    assert not watching.heard("problem")
    asked = calls.read_text().splitlines()
    assert len(asked) == 2  # which sessions there are, and what they say
    assert all(each.startswith("force") and "BatchMode=yes" in each for each in asked)
