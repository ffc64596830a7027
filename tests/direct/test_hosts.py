"""Naming a host, and hosts that are awkward, broken or cut off."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from git_teleport import Failure, Teleport
from git_teleport.direct.peer import Peer
from tests.support.agents import ClaudeTranscript, CodexTranscript
from tests.support.repos import Repo

pytestmark = pytest.mark.service
# An ssh that runs a login script first, or that changes or cuts short what passes one way.
AWKWARD_SSH = """\
import json, os, subprocess, sys
login, way, limit, old, new = json.loads(os.environ["AWKWARD"])
command = [*sys.argv[1:-1], login + sys.argv[-1]]
ssh = subprocess.Popen(command, bufsize=0, **({way: subprocess.PIPE} if way else {}))
if way:
    ends = (0, ssh.stdin.fileno()) if way == "stdin" else (ssh.stdout.fileno(), 1)
    while data := os.read(ends[0], 65536):
        if (limit := limit - len(data)) < 0 or (new is None and old.encode() in data):
            ssh.kill()
            sys.exit(255)
        os.write(ends[1], data.replace(old.encode(), (old if new is None else new).encode()))
sys.exit(ssh.wait())
"""


@pytest.fixture
def awkward(host, here, tmp_path):
    (script := tmp_path / "ssh.py").write_text(AWKWARD_SSH)

    def teleport(login="", way=None, limit=1 << 40, old="", new=""):
        variables = {
            "GIT_SSH_COMMAND": f"{sys.executable} -S {script} {host.shared_command}",
            "AWKWARD": json.dumps([login, way, limit, old, new]),
        }
        return Teleport(here.path, environ=os.environ | variables)

    return teleport


def failure(call, *arguments, **options):
    with pytest.raises(Failure) as caught:
        call(*arguments, **options)
    return caught.value


@pytest.mark.parametrize(
    ("text", "host", "directory"),
    [
        ("me@box:a:b@c", "me@box", "a:b@c"),
        ("me@[::1]:~/x", "me@[::1]", "~/x"),
        ("[fe80::1%lo]:/x", "[fe80::1%lo]", "/x"),
        ("ssh://me@box:2222/srv/x", "ssh://me@box:2222", "/srv/x"),
        ("ssh://[::1]:2222/~/x", "ssh://[::1]:2222", "~/x"),
    ],
)
def test_a_peer_is_named_as_for_git(text, host, directory):
    assert Peer.named(text, None) == (host, directory) and str(Peer(host, directory)) == text


def test_the_directory_is_guessed_remembered_and_may_have_any_name(host, here, home, tmp_path):
    mine = Repo.clone(here.path, home / "src/app")
    mine.make_wip()
    mine.git("config", "teleport-env.gpu.host", "box")
    logins = host.logins()
    (config := tmp_path / "config").write_text(f"RemoteCommand false\nInclude {host.config}\n")
    own = {"GIT_SSH_COMMAND": f"ssh -F {config}", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    sent = mine.json("teleport", "send", "--to", "gpu", env=own)
    assert sent["to"] == f"gpu:{host.home}/src/app" and host.logins() == logins + 1
    assert Repo(host.home / "src/app").state() == mine.state()

    offered = mine.teleport("hook", "complete", "--", "git teleport resume --from g").stdout
    assert offered == f"gpu\t{host.home}/src/app\n"

    name = '-it\'s a "$(dir)"; \\ é'
    far, me = Repo(host.home / name), Teleport(mine.path)
    me.send_to(f"box:{name}")
    mine.write("a", "later\n")
    said = mine.teleport("send", "--to", "box").stdout
    assert far.state() == mine.state()
    mine.sh(said.splitlines()[-1].removeprefix("Take it back with: "))
    assert "unstaged" in far.read("a")

    (elsewhere := tmp_path / "elsewhere").mkdir()
    made = Teleport(elsewhere).resume_from("box:~/src/app/").directory
    assert made == str(elsewhere / "app") and Repo(made).state() == far.state()
    assert Teleport(made).resume_from("box").state == "synced"

    for peer, code in {
        "-oProxyCommand=false:x": "bad_host",
        "two words:x": "bad_host",
        ":x": "bad_host",
        f"box:{mine.path}": "same_checkout",
        "box:src": "dirty",
        f"box:{Repo.init(tmp_path / 'other').with_history().path}/a": "dirty",
    }.items():
        assert failure(me.send_to, peer).code == code
    assert failure(me.resume_from, "box:src/app/d").code == "not_found"
    assert failure(Teleport(elsewhere).resume_from, "box").code == "usage"
    for words in (
        "send --merge",
        "send --to box --store x",
        "resume --include a",
        "resume --from box main",
    ):
        assert mine.error("teleport", *words.split())["code"] == "usage"


def test_what_a_host_lacks_is_named(host, here, there, awkward, tmp_path):
    def with_only(**programs):
        (folder := tmp_path / "-".join(programs)).mkdir()
        for name in ("sh", "head", "cut"):
            (folder / name).symlink_to(host.tools / name)
        for name, script in programs.items():
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        return awkward(f"PATH={folder}; ")

    python = f'exec {host.tools}/python3 "$@"'
    old = with_only(python3=python, git="echo git version 2.30.2")
    assert "it has git version 2.30.2" in failure(old.send_to, there.peer).message
    absent = dict.fromkeys(["python3", *(f"python3.{n}" for n in range(11, 15))], "exit 127")
    bare = with_only(**absent, git=f'exec {host.tools}/git "$@"')
    assert failure(bare.send_to, there.peer).code == "no_python"
    here.git("config", "teleport-env.box.python", f"{host.tools}/python3")
    assert bare.send_to(there.peer, dry_run=True).changed
    unwritable = awkward(f"export XDG_CACHE_HOME={here.path}/a; ")
    assert "could not be unpacked" in failure(unwritable.send_to, there.peer).details[-1]
    assert not there.path.exists()
    chatty = awkward(
        f"echo Welcome; printf 'no newline'; echo x >&2; export XDG_CACHE_HOME={tmp_path}/c; "
    )
    assert chatty.send_to(there.peer).changed and there.state() == here.state()


def test_a_dropped_connection_loses_nothing(here, there, awkward):

    me = Teleport(here.path)
    here.write("big", os.urandom(400_000))
    here.commit()
    me.send_to(there.peer + "-first")  # so that the code is there
    lost = failure(awkward(way="stdin", limit=200_000).send_to, there.peer)
    assert "was lost" in lost.message and not there.path.exists()
    me.send_to(there.peer)

    there.write("data", os.urandom(400_000))
    before = here.private_state(), there.private_state()
    assert failure(awkward(way="stdout", limit=200_000).resume_from, "box").code == "unreachable"
    assert (here.private_state(), there.private_state()) == before
    assert me.resume_from("box").changed

    # It arrives, and only the answer is lost.
    here.write("a", "one\n")
    assert (
        failure(awkward(way="stdout", old='"taken"', new=None).send_to, "box").code == "unreachable"
    )
    there.write("a", "two\n")
    assert not me.resume_from("box").merged and here.state() == there.state()


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('["seed"]', '["seed","../x"]', "bad_answer"),
        ('"kind":"send"', '"kind":"job"', "bad_answer"),
        ('"id":"', '"id":"../', "bad_record"),
        ("refs/seed/stash", "refs/seed/other", "bad_seed"),
    ],
)
def test_a_bad_offer_changes_nothing(here, there, origin, awkward, old, new, code):
    Repo.clone(origin, there.path).make_wip()
    before = here.private_state()
    assert failure(awkward(way="stdout", old=old, new=new).resume_from, there.peer).code == code
    assert here.private_state() == before


@pytest.mark.parametrize("kind", [ClaudeTranscript, CodexTranscript])
def test_a_conversation_goes_there_and_comes_back(host, here, there, kind, tmp_path, monkeypatch):
    me = Teleport(here.path, store=tmp_path / "store")
    mine = kind(here.path).exchange("the question", "the answer")
    here.git("config", "teleport.transcript", "auto")
    me.send()
    assert not me.send_to(there.peer, transcript="none").transcript
    theirs = me.send_to("box").transcript
    assert theirs.path.startswith(str(host.home)) and mine.id in shlex.join(theirs.command)
    assert str(there.path) in Path(theirs.path).read_text()

    with monkeypatch.context() as patch:
        patch.setenv("HOME", str(host.home))
        kind(there.path, mine.id).exchange("and then?", "the sequel")
    assert me.resume_from("box", transcript="auto").transcript.outcome == "extended"
    assert "the sequel" in mine.path.read_text() and not me.send().already_sent
