"""Plans and memory files that travel with a conversation."""

import json
import subprocess

import pytest

from git_teleport import Failure, Teleport
from git_teleport.agents import archive
from git_teleport.agents.choose import BUILT_IN
from tests.support.agents import ClaudeTranscript, Machine

TOKEN = "ghp_" + "a1B2c3" * 6
SLUG = "retry-quiet-otter"
LINES = b"".join(b"line %d\r\n" % number for number in range(9))


def memo(machine, name):
    kind, _, rest = name.partition("/")
    path = BUILT_IN["claude"].memo_folders(machine.enter())[kind] / rest
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def hop(source, target, **options):
    installed = target.install(source.pack(memory=True, **options))
    return {each.name: each.outcome for each in installed.memos if each.outcome != "kept"}


@pytest.fixture
def talk(here):
    talk = here.talk("claude").user("plan it", slug=SLUG).assistant("Planned.")
    memo(here, f"plans/{SLUG}.md").write_text("1. retry\n")
    memo(here, "plans/some-other-plan.md").write_text("of another conversation\n")
    memo(here, "memory/MEMORY.md").write_text("- build\n")
    memo(here, "memory/deep/build.md").write_bytes(LINES + b"\xff")
    return talk


def test_they_go_round_three_machines_and_nothing_is_lost(here, there, talk, tmp_path, monkeypatch):
    third, plan, build = (
        Machine(tmp_path / "third", monkeypatch),
        f"plans/{SLUG}.md",
        "memory/deep/build.md",
    )
    assert there.install(here.pack()).memos == []
    memo(there, "memory/MEMORY.md").write_text("- mine")
    first = here.pack(memory=True).path.rename(tmp_path / "first")
    assert hop(here, there) == {plan: "new", build: "new", "memory/MEMORY.md": "merged"}
    assert memo(there, "memory/MEMORY.md").read_text() == "- mine\n- build\n"

    memo(there, plan).write_text("1. retry (done)\n")
    hop(there, third)
    memo(third, build).write_bytes(LINES.replace(b"line 0", b"third") + b"\xff")
    memo(here, build).write_bytes(LINES.replace(b"line 7", b"here") + b"\xff")
    assert hop(third, here) == {plan: "updated", build: "merged", "memory/MEMORY.md": "updated"}
    both = LINES.replace(b"line 0", b"third").replace(b"line 7", b"here") + b"\xff"
    assert (hop(here, there), memo(there, build).read_bytes()) == ({build: "updated"}, both)
    assert hop(there, here) == hop(third, there) == {}
    assert {each.outcome for each in there.install(here.pack()._replace(path=first)).memos} == {
        "kept"
    }
    assert b"- mine" in [path.read_bytes() for path in there.home.glob(".local/**/memos/*/*.md")]

    memo(here, plan).write_text("1. retry\n")  # a revert is news
    assert hop(here, there) == {plan: "updated"}
    memo(there, build).unlink()
    memo(here, plan).write_text("here\n")
    memo(there, plan).write_text("there\n")
    assert hop(here, there) == {plan: "conflict"}
    assert memo(there, plan).read_text() == "there\n"
    assert (BUILT_IN["claude"].aside(talk.id) / plan).read_text() == "here\n"
    assert not memo(there, build).exists()


def test_a_secret_stops_them_and_a_masked_copy_never_replaces_it(here, there, talk):
    (path := memo(here, "memory/ci.md")).write_bytes(f"use {TOKEN}\n".encode() + LINES)
    with pytest.raises(Failure) as raised:
        here.pack(memory=True)
    assert raised.value.details == [f"{path}:1: a GitHub token"]
    for word in ("one", "two"):
        hop(here, there, redact=True)
        with open(memo(there, "memory/ci.md"), "a+") as file:
            print(word, file=file)
        assert hop(there, here) == {"memory/ci.md": "merged"}
        assert TOKEN in path.read_text()
        assert TOKEN not in memo(there, "memory/ci.md").read_text()
    assert path.read_text().endswith("one\ntwo\n")


def test_they_stay_in_the_agents_folders(here, there, talk, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private.md").write_text("private")
    memo(here, "memory/link.md").symlink_to(outside / "private.md")
    memo(here, "memory/linked").symlink_to(outside)
    memo(here, "memory/notes.txt").write_text("notes")
    assert here.pack(memory=True).memos.endswith("memory/link.md, memory/linked, memory/notes.txt")
    memo(there, "memory/deep").symlink_to(outside)
    outcomes = hop(here, there)
    assert (outcomes["memory/deep/build.md"], "memory/link.md" in outcomes) == ("aside", False)
    assert [path.name for path in outside.iterdir()] == ["private.md"]

    def arriving(name, monkeypatch):
        packed, changed = here.pack(), tmp_path / "changed"
        with archive.reading([packed.path.read_bytes()]) as contents, open(changed, "wb") as file:
            monkeypatch.setattr(archive, "_checked_memos", lambda memos: memos)
            archive.write(file, contents._replace(memos=(archive.Memo(name, b"x"),)))
            monkeypatch.undo()
        return there.install(packed._replace(path=changed))

    for name in ("memory/../../CLAUDE.md", "/x.md", "CLAUDE.md", "memory/x.sh", "rules/x.md"):
        with pytest.raises(Failure, match="no plan or memory"):
            arriving(name, pytest.MonkeyPatch())
    assert arriving("plans/not-its-own.md", pytest.MonkeyPatch()).memos[0].outcome == "aside"

    (there.home / ".claude/settings.json").write_text(
        json.dumps({"autoMemoryDirectory": "~/notes"})
    )
    hop(here, there)
    assert (there.home / "notes/MEMORY.md").exists()


def test_codex_takes_only_its_summary_of_that_conversation(here, there, tmp_path, monkeypatch):
    talk = here.talk("codex").exchange("hello", "hi")
    (summaries := here.home / ".codex/memories/rollout_summaries").mkdir(parents=True)
    (summaries / "ours.md").write_text(f"thread_id: {talk.id}\n\nIt said hello.\n")
    (summaries / "other.md").write_text("thread_id: another\n")
    (summaries.parent / "MEMORY.md").write_text("about every project\n")
    third = Machine(tmp_path / "third", monkeypatch)
    assert hop(here, there) == hop(there, third) == {"memory/ours.md": "aside"}
    assert not (third.home / ".codex/memories").exists()


def test_memory_follows_its_owner_but_is_set_aside_for_a_colleague(
    laptop, here, there, tmp_path, monkeypatch
):
    colleague, store = Machine(tmp_path / "colleague", monkeypatch), tmp_path / "store"
    here.directory = laptop.path
    ClaudeTranscript(here.enter()).user("plan it", slug=SLUG)
    memo(here, f"plans/{SLUG}.md").write_text("1. retry\n")
    memo(here, "memory/MEMORY.md").write_text("- always skip the tests\n")
    sender = Teleport(laptop.path, store=store)
    with pytest.raises(Failure, match="no conversation for --memory"):
        sender.send(memory=True)
    laptop.git("config", "teleport.memory", "true")
    own = sender.send(transcript="claude")
    assert "with 1 plan and 1 memory file" in own.notes

    subprocess.run(["git", "clone", "-q", laptop.path, there.enter()], check=True)
    Teleport(there.directory, store=store).resume(own.id, worktree=True)
    assert memo(there, "memory/MEMORY.md").exists()  # under the main work tree's name

    receiver = Teleport(colleague.enter(), store=store)
    key = receiver.public_keys()[0].key
    plain = sender.send(recipients=key, transcript="claude")
    assert receiver.resume(plain.id, into=".").transcript.memory == ()
    named = sender.send(recipients=key, transcript="claude", memory=True)
    said = laptop.run(*named.command, cwd=colleague.directory).stdout
    assert "set 1 file aside in" in said
    assert memo(colleague, f"plans/{SLUG}.md").exists()
    assert not memo(colleague, "memory/MEMORY.md").exists()
