"""`Teleport`, as another program uses it."""

import gc
import io
import json
import os
import re
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from git_teleport import Failure, Teleport, shapes
from git_teleport.model.session import new_session_id
from git_teleport.stores.directory import DirectoryStore
from tests.support.agents import ClaudeTranscript
from tests.support.repos import Repo, sealed_environment

PAGE = (Path(__file__).parents[1] / "docs/api.md").read_text()


def failure_of(action, *arguments, **options):
    with pytest.raises(Failure) as caught:
        action(*arguments, **options)
    return caught.value


def test_the_examples_run_and_say_nothing(laptop, desktop, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", PAGE, re.S)
    result = Repo(tmp_path).run(sys.executable, "-c", "\n".join(examples))
    assert examples and result.stdout == result.stderr == ""


def test_results_have_the_json_keys_as_attributes(laptop, desktop):
    laptop.make_wip()
    laptop.write(".env", "A=1")
    Teleport(laptop.path).send()
    here = Teleport(desktop.path)
    pairs = [
        (Teleport(laptop.path).send(dry_run=True), laptop.json("teleport", "send", "-n")),
        (here.sessions()[0], desktop.json("teleport", "list")[0]),
        (here.resume(dry_run=True), desktop.json("teleport", "resume")),
        (here.undo(dry_run=True), desktop.json("teleport", "undo")),
    ]
    for result, printed in pairs:
        assert {key: shapes.to_json(getattr(result, key)) for key in printed} == printed
    assert pairs[0][0].left_behind[0].path == ".env"
    for result, printed in (pairs[0], *pairs[2:]):
        assert [key for key in printed if f"`{key}`" not in PAGE] == [], type(result)


def test_seeds_and_patches_need_no_command_line(laptop, desktop, tmp_path):
    laptop.make_wip()
    here, there, pipe = Teleport(laptop.path), Teleport(desktop.path), io.BytesIO()
    assert here.create_seed("../x.seed").bundle_size_bytes == (tmp_path / "x.seed").stat().st_size
    assert failure_of(here.create_seed, "a").code == "exists"
    there.restore_seed("../x.seed", "../copy")
    here.create_seed(pipe, since="origin/main")
    assert there.restore_seed(io.BytesIO(pipe.getvalue())).changed
    assert Repo(tmp_path / "copy").files() == laptop.files() == desktop.files()
    sent, lines = here.send(), []
    assert there.diff(sent.id, "a", read=lines.extend) == (sent.id, b"")
    assert b"".join(lines) == there.diff(sent.id, "a").patch
    assert b"".join(lines).decode().strip() == laptop.git("diff", "HEAD", "a")


def test_paths_start_at_the_instances_directory(laptop):
    laptop.sh("echo 1 >d/x; echo 2 >d/new")
    warnings = []
    here = Teleport(laptop.path / "d", store="../../kept", warn=warnings.append)
    sent = here.send(exclude="x", include=[Path("new"), "absent"])
    assert sent.left_behind == [("d/x", "excluded")]
    assert sent.store == str(laptop.path.with_name("kept"))
    assert warnings == ["there is no 'absent' to include"]
    assert Path(here.resume(into="../../copy").directory) == laptop.path.with_name("copy")


def test_a_remote_store_and_a_tilde_are_the_instances_too(laptop, origin, tmp_path):
    laptop.env = {"GIT_TELEPORT_KEY_FILE": str(tmp_path / "key")}
    laptop.teleport("key", "create")
    environ = {**os.environ, **laptop.env, "HOME": str(tmp_path)}
    sent = Teleport("~/laptop", environ=environ, store="remote:../origin.git").send()
    assert sent.store == f"remote:{origin}"


def test_a_hooks_variables_do_not_redirect_it(laptop, desktop, monkeypatch):
    laptop.make_wip()
    with monkeypatch.context() as hook:
        hook.setenv("GIT_DIR", str(desktop.path / ".git"))
        hook.setenv("GIT_INDEX_FILE", str(desktop.path / ".git/index"))
        assert Teleport(laptop.path).send().counts.staged == 1


def test_only_the_given_environment_counts(laptop, desktop, home, tmp_path, monkeypatch):
    environment = sealed_environment(tmp_path / "other", os.environ["PATH"])
    with monkeypatch.context() as other:
        other.setenv("HOME", environment["HOME"])
        talk = ClaudeTranscript(laptop.path).exchange("question", "answer")
    monkeypatch.setenv("GIT_TELEPORT_STORE", str(home / "wrong"))
    (home / ".gitconfig").write_text("[not config")
    laptop.write("new", "new")
    Teleport(laptop.path, environ=environment).send(transcript="claude")
    resumed = Teleport(desktop.path, environ=environment).resume()
    assert resumed.transcript.conversation_id == talk.id
    assert Path(resumed.transcript.path).is_relative_to(environment["HOME"])
    assert os.listdir(home) == [".gitconfig"]


def test_threads_keep_their_own_homes_and_leave_the_process_alone(origin, tmp_path, monkeypatch):
    def process():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return os.getcwd(), dict(os.environ), handlers, gc.get_threshold()

    def trips(name):
        environ = sealed_environment(tmp_path / name, os.environ["PATH"])
        a, b = (Repo.clone(origin, tmp_path / name / side) for side in "ab")
        sender, receiver = (Teleport(side.path, environ=environ) for side in (a, b))
        for number in range(3):
            a.write("work", f"{name} {number}")
            together.wait(60)
            receiver.resume(sender.send(name).id)
            assert b.read("work") == f"{name} {number}"
        receiver.undo()
        return b.read("work"), [session.title for session in receiver.sessions(all=True)]

    monkeypatch.delattr(os, "fork")
    before, together = process(), threading.Barrier(2)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(trips, "xy")) == [("x 1", ["x"] * 3), ("y 1", ["y"] * 3)]
    assert process() == before


def test_one_checkout_can_be_sent_from_several_threads(laptop):
    laptop.make_wip()
    before, here = laptop.private_state(), Teleport(laptop.path)
    with ThreadPoolExecutor() as pool:
        ids = {sent.id for sent in pool.map(here.send, "abcd")}
    assert {session.id for session in here.sessions()} == ids
    assert laptop.private_state() == before


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts descriptors in /proc")
def test_a_long_lived_caller_is_left_no_open_files(laptop, desktop):
    def trip(content):
        laptop.write("new", content)
        failure_of(Teleport(laptop.path).send, include="/outside")
        Teleport(laptop.path).send()
        Teleport(desktop.path).resume()
        return len(os.listdir("/proc/self/fd"))

    gc.disable()
    try:
        assert trip("1") >= trip("2") >= trip("3")
    finally:
        gc.enable()


def test_bad_arguments_are_failures(laptop, tmp_path):
    here = Teleport(laptop.path)
    assert failure_of(here.send, scope="some").code == "usage"
    assert failure_of(here.undo, 0).code == "usage"
    assert failure_of(here.sessions, limit=-1).code == "usage"
    assert failure_of(here.resume, stash=True, worktree=True).code == "usage"
    assert failure_of(Teleport(tmp_path / "absent").send).code == "not_found"
    assert failure_of(Teleport(tmp_path).undo).code == "not_a_repository"
    assert "Not a directory" in failure_of(Teleport(laptop.path, store="a/x").send).message
    assert laptop.teleport("resume", "--stash", "--worktree", check=False).returncode == 129


def test_a_session_that_needs_a_later_release_is_listed_but_not_taken(laptop, desktop):
    laptop.make_wip()
    sent = Teleport(laptop.path).send()
    store, later = DirectoryStore(Path(sent.store)), new_session_id()
    with store.draft(later) as draft:
        draft.reuse_file(sent.file_id)
        draft.publish(store.session(sent.id)._replace(id=later, requires=("time-travel",)))
    before = desktop.state()
    assert later in [session.id for session in Teleport(desktop.path).sessions()]
    for command in (("teleport", "resume"), ("teleport", "diff"), ("seed", "download")):
        file = ["x.seed"] if "download" in command else []
        error = desktop.error(*command, later, *file)
        assert (error["code"], error["details"]) == ("unsupported_format", ["time-travel"])
    assert desktop.state() == before


def test_the_bases_of_a_later_release_are_not_built_on(repo):
    here = Teleport(repo.path)
    sent = here.send()
    store, later = DirectoryStore(Path(sent.store)), new_session_id()
    session = store.session(sent.id)
    with store.draft(later) as draft:
        foreign = draft.put_file(repo.path / "a").id
        context = session.session_context._replace(base_file_ids=(foreign,))
        changes = {"id": later, "file_ids": (foreign,), "requires": ("time-travel",)}
        draft.publish(session._replace(session_context=context, **changes))
    store.delete_session(sent.id)
    assert foreign not in store.session(here.send(force=True).id).file_ids


def test_unreadable_records_are_named_and_hide_no_other(laptop, desktop):
    laptop.make_wip()
    older, newer = (Teleport(laptop.path).send(title) for title in ("older", "newer"))
    [record] = (
        path
        for path in Path(newer.store).rglob("*.json")
        if json.loads(path.read_bytes()).get("id") == newer.id
    )
    record.write_text("{")
    warnings = []
    assert [s.id for s in Teleport(desktop.path, warn=warnings.append).sessions()] == [older.id]
    assert len(warnings) == 1 and newer.id in warnings[0]
    for verb, said in ((["list"], older.id), ([], "may be newer"), (["resume"], older.id)):
        result = desktop.teleport(*verb)
        assert said in result.stdout and newer.id in result.stderr
    desktop.teleport("rm", older.id)
    assert newer.id in desktop.teleport("resume", check=False).stderr


def test_importing_the_package_loads_nothing_else(tmp_path):
    script = "import sys, git_teleport; print([m for m in sys.modules if 'git_teleport.' in m])"
    assert Repo(tmp_path).run(sys.executable, "-c", script).stdout == "[]\n"
