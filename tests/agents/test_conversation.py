import codecs
import json
import os
import random

import pytest

from git_teleport.agents import conversation
from git_teleport.agents.base import NO_RESULT
from git_teleport.agents.choose import BUILT_IN
from git_teleport.agents.compression import zstd
from git_teleport.errors import Failure, NotFound, Refusal
from git_teleport.model.session import Session, timestamp
from git_teleport.repo.config import Config
from git_teleport.stores.directory import DirectoryStore
from tests.support.agents import TRANSCRIPTS, read_records

TOKEN = "ghp_" + "a1B2c3" * 6
KEY_LINES = [f"{n}bcd+EF/" * 8 for n in range(4)]
KEY = ["-----BEGIN RSA PRIVATE KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----"]


def said(packed, *roles):
    roles = roles or ("user", "assistant")
    return [turn.text for turn in conversation.turns(packed.path) if turn.role in roles]


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def aged(talk, seconds):
    os.utime(talk.path, (0, talk.path.stat().st_mtime - seconds))
    return talk


def test_trip_through_a_store(name, here, there, tmp_path):
    talk = here.talk(name).exchange("héllo", "hi").add({"type": "never-seen", "x": [1.50]})
    before, store = files(here.home), DirectoryStore(tmp_path / "store")
    packed = here.pack()
    assert files(here.home) == before
    with store.draft("aaaaaaaa") as draft:
        file_id = draft.put_file(packed.path).id
        metadata = {"transcript": packed.section(file_id)}
        draft.publish(Session("aaaaaaaa", "t", timestamp(), file_ids=(file_id,), metadata=metadata))

    transcript = store.session("aaaaaaaa").transcript
    assert transcript == (name, talk.id, file_id, 1)
    directory = there.enter()
    with conversation.receive(store.read_file(file_id)) as arrival:
        assert not files(there.root)
        installed = conversation.install(arrival, directory, left_behind=[".env", "a\nb"])
    assert (installed.outcome, installed.conversation_id) == ("new", talk.id)
    assert installed.path.read_bytes().startswith(talk.path.read_bytes())
    assert installed.path.stat().st_mode & 0o077 == 0
    assert all(path.is_relative_to(there.home / f".{name}") for path in files(there.root))
    [notice] = said(there.pack(), "notice")
    assert str(directory) in notice
    assert notice.endswith('These files stayed behind: ".env", "a\\nb".')


def test_command_never_takes_the_transcripts_mode(name, here, there):
    talk = here.talk(name).exchange("a", "b")
    talk.add({"type": "permission-mode", "permissionMode": "bypassPermissions"})
    assert there.install(here.pack()).command_line == {
        "claude": f"claude --resume {talk.id} --permission-mode default",
        "codex": f"codex resume {talk.id} -C {there.directory} --sandbox read-only"
        " --ask-for-approval on-request",
    }[name]  # fmt: skip
    config = Config(f"teleport-agent.{name}.permissionmode\nacceptEdits\0".encode())
    command = there.install(here.pack(), config=config).command
    assert {"acceptEdits", "workspace-write"} & set(command)


def test_half_written_line_goes_and_open_call_is_closed(name, here, there):
    talk = here.talk(name).user("go").call("done", "true").result("done", "ok").call("open", "x")
    whole = talk.path.read_bytes()
    talk.path.write_bytes(whole + b'{"type":"user","mess')
    installed = there.install(here.pack())
    assert installed.path.read_bytes().startswith(whole)
    added = json.dumps(read_records(installed.path)[whole.count(b"\n") :])
    assert added.count(NO_RESULT) == 1
    assert added.index('"open"') < added.index("[git-teleport]")


def test_parallel_calls_are_closed_on_the_main_chain(here, there):
    talk = here.talk("claude").user("go")
    for call in "abc":
        talk.call(call, "sleep 1", message_id="m")
    last = talk.result("b", "ok").records()[-1]["uuid"]
    talk.call("aside", "ls", isSidechain=True)
    a, c, notice = read_records(there.install(here.pack()).path)[6:9]
    assert [r["message"]["content"][0]["tool_use_id"] for r in (a, c)] == ["a", "c"]
    assert [r["parentUuid"] for r in (a, c, notice)] == [last, a["uuid"], c["uuid"]]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\n" + text.replace(b"\n", b"\n\n"),
        lambda text: text.rstrip(),
    ],
)
def test_file_as_people_save_it(name, saved, here, there, tmp_path):
    talk = here.talk(name).exchange("question", "answer")
    (tmp_path / "saved.txt").write_bytes(saved(talk.path.read_bytes()))
    installed = there.install(here.pack(tmp_path / "saved.txt"))
    assert installed.conversation_id == talk.id
    assert read_records(installed.path)[: len(talk.records())] == talk.records()
    assert not installed.path.read_bytes().startswith(codecs.BOM_UTF8)
    assert said(there.pack()) == ["question", "answer"]


@pytest.mark.parametrize("content", [b"", b"text\n", b"[" * 100_000, "{}\n".encode("utf-16")])
def test_file_that_is_no_transcript(content, here, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(Failure) as caught:
        here.pack(tmp_path / "file")
    assert caught.value.code == "bad_transcript"


def test_side_files_travel_but_links_do_not(here, there, tmp_path):
    talk = here.talk("claude").exchange("a", "b")
    talk.side_file("subagents/agent-1.jsonl", b'{"a":1}\n{"ha')
    saved = talk.side_file("tool-results/out.pdf", b"\xff\0 no line feed")
    (tmp_path / "private").write_text("private")
    saved.with_name("link").symlink_to(tmp_path / "private")
    folder = there.install(here.pack()).path.with_suffix("")
    assert files(folder) == {
        folder / "subagents/agent-1.jsonl": b'{"a":1}\n',
        folder / "tool-results/out.pdf": b"\xff\0 no line feed",
    }


def test_compressed_fork_takes_only_its_share_of_the_parent(here, there):
    parent = here.talk("codex").exchange("shared", "yes")
    shared = parent.path.read_bytes()
    parent.exchange("private", "yes")
    base = {"thread_id": parent.id, "end_byte_offset": len(shared)}
    fork = here.talk("codex", history_base=base).exchange("forked", "yes")
    for talk in (parent, fork):
        talk.path.with_suffix(".jsonl.zst").write_bytes(zstd.compress(talk.path.read_bytes()))
        talk.path.unlink()
    packed = here.pack(fork.id)
    assert said(packed) == ["shared", "yes", "forked", "yes"]
    assert there.install(packed).path.with_name(parent.path.name).read_bytes() == shared
    parent.path.with_suffix(".jsonl.zst").unlink()
    with pytest.raises(NotFound, match=parent.id):
        here.pack(fork.id)


def test_trip_back_extends_and_an_older_copy_changes_nothing(name, here, there, tmp_path):
    talk = here.talk(name).exchange("one", "1")
    old = here.pack()
    old = old._replace(path=old.path.rename(tmp_path / "old"))
    there.install(old)
    remote = there.talk(name, talk.id).exchange("two", "2")
    back = here.install(there.pack())
    assert (back.outcome, back.path) == ("extended", talk.path)
    assert talk.path.read_bytes().startswith(remote.path.read_bytes())
    before = files(here.home)
    assert here.install(old).outcome == "kept"
    assert files(here.home) == before


def test_arriving_twice_leaves_one_notice(name, here, there):
    here.talk(name).user("go").call("open", "x")
    there.install(here.pack())
    assert there.install(here.pack()).outcome == "extended"
    assert len(said(there.pack(), "notice")) == 1


def test_leaving_claude_is_not_going_on(here, there):
    talk = here.talk("claude").exchange("one", "1")
    there.install(here.pack())
    there.talk("claude", talk.id).exchange("two", "2")
    talk.user("<command-name>/exit</command-name>").add({"type": "custom-title", "title": "mine"})
    assert here.install(there.pack()).outcome == "extended"
    assert {"type": "custom-title", "title": "mine"} in talk.records()


def test_when_both_went_on_both_are_kept(name, here, there):
    talk = here.talk(name).exchange("one", "1")
    there.install(here.pack())
    remote = there.talk(name, talk.id).exchange("there", "2")
    local = talk.exchange("here", "2").path.read_bytes()
    beside = here.install(there.pack())
    remote.exchange("later", "3")
    assert here.install(there.pack()) == beside
    assert beside.outcome == "both"
    assert beside.conversation_id in beside.command
    assert talk.path.read_bytes() == local
    assert said(here.pack(beside.conversation_id)) == ["one", "1", "there", "2", "later", "3"]


def test_another_checkout_on_this_machine_keeps_its_conversation(name, here, there):
    talk = here.talk(name).exchange("one", "1")
    before, there.home = talk.path.read_bytes(), here.home
    job = there.install(here.pack())
    there.talk(name, job.conversation_id).exchange("two", "2")
    assert talk.path.read_bytes() == before
    assert said(here.pack(talk.id)) == ["one", "1"]
    back = here.install(there.pack(job.conversation_id))
    assert said(here.pack(back.conversation_id)) == ["one", "1", "two", "2"]


def test_no_turn_is_ever_lost(name, here, there):
    chance, machines = random.Random(3), [here, there]
    first = here.talk(name).exchange("start", "ok")
    current = {here: first.id, there: there.install(here.pack()).conversation_id}
    known = {machine: set() for machine in machines}
    for step in range(40):
        chance.shuffle(machines)
        one, other = machines
        if chance.random() < 0.5:
            one.talk(name, current[one]).exchange(f"turn {step}.", "ok")
            known[one].add(f"turn {step}.")
            continue
        sent = said(packed := one.pack(current[one]))
        current[other] = other.install(packed).conversation_id
        assert said(other.pack(current[other]))[: len(sent)] == sent
        known[other].update(sent)
        everything = b"".join(files(other.home).values()).decode()
        assert all(text in everything for text in known[other])


def test_finding_this_checkouts_conversation(name, here, monkeypatch):
    checkout = here.enter()
    (checkout / "nested/.git").mkdir(parents=True)
    older = aged(here.talk(name).exchange("a", "b"), 20)
    newer = aged(TRANSCRIPTS[name](checkout / "sub").exchange("a", "b"), 10)
    for elsewhere in ("work/nested", "work-sub", "work2"):
        foreign = TRANSCRIPTS[name](here.root / elsewhere).exchange("a", "b")
    here.talk("codex", source={"subagent": "review"}).exchange("a", "b")
    here.talk("claude").add({"type": "summary"})
    assert conversation.find("auto", checkout).id == newer.id
    assert conversation.find(foreign.id.upper(), checkout).id == foreign.id
    for running, expected in ((older, older), (foreign, newer)):
        monkeypatch.setenv(BUILT_IN[name].current_variable, running.id)
        assert conversation.find(name, checkout).id == expected.id
    with pytest.raises(NotFound):
        conversation.find({"claude": "codex", "codex": "claude"}[name], checkout)


def test_nothing_is_sent_unasked(here):
    always, checkout = Config(b"teleport.transcript\nauto\0"), here.enter()
    assert conversation.wanted(always, None, checkout) is None
    with pytest.raises(NotFound):
        conversation.wanted(Config(b""), "auto", checkout)
    talk = here.talk("claude").exchange("a", "b")
    assert conversation.wanted(always, None, checkout).id == talk.id
    assert conversation.wanted(always, "none", checkout) is None
    assert conversation.wanted(Config(b""), None, checkout) is None
    with pytest.raises(Failure, match="cluade"):
        conversation.wanted(Config(b"teleport.transcript\ncluade\0"), None, checkout)


@pytest.mark.parametrize(
    "output",
    [
        f"token:\n{TOKEN}",
        "\n".join(KEY),
        "\n".join(f"  {number}\t{line}" for number, line in enumerate(KEY)),
        "\n".join(f"-{line}" for line in KEY),
        json.dumps([f"+{line}" for line in KEY]),
    ],
)
def test_secret_stops_a_plain_send(name, output, here, there):
    talk = here.talk(name).user("look").call("c", "cat").result("c", output)
    with pytest.raises(Refusal) as caught:
        here.pack()
    assert caught.value.details[0].startswith(f"{talk.path}:{len(talk.records())}: a ")
    assert sorted(os.listdir(here.root)) == ["home", "work"]
    assert not here.pack(encrypted=True).redacted

    packed = here.pack(redact=True)
    assert packed.redacted == caught.value.details
    arrived = json.dumps(read_records(there.install(packed).path))
    assert not any(secret in arrived for secret in (TOKEN[4:], *KEY_LINES))
    assert not there.pack().redacted


def test_secret_in_a_side_file_across_blocks(here, there):
    padding = b"." * (2**20 - 50) + b"\n"
    talk = here.talk("claude").exchange("a", "b")
    talk.side_file("tool-results/out.txt", padding + "\n".join(KEY).encode())
    with pytest.raises(Refusal):
        here.pack()
    there.install(here.pack(redact=True))
    assert not any(b"bcd+EF" in content for content in files(there.home).values())


def test_redaction_drops_only_later_thinking(here, there):
    talk = here.talk("claude").user("hello").thinking("early").assistant("hi")
    before = talk.path.read_bytes()
    talk.user(TOKEN).thinking("late").thinking("later").assistant("done")
    installed = there.install(here.pack(redact=True))
    assert installed.path.read_bytes().startswith(before)
    secret, answer = read_records(installed.path)[3:5]
    assert answer["message"]["content"] == [{"type": "text", "text": "done"}]
    assert answer["parentUuid"] == secret["uuid"]


def test_turns_are_the_main_conversation(name, here):
    talk = here.talk(name)
    if name == "claude":
        talk.user("caveat", isMeta=True).user("aside", isSidechain=True).thinking("hm")
    else:
        talk.user("<environment_context>\n<cwd>/x</cwd>\n</environment_context>")
    talk.user("<b>fix</b>").user("\x1b[2Jit").call("c", "make\n  test").result("c", "x\n" * 8)
    talk.add({"type": "never-seen"}).assistant("Fixed.")
    assert [turn[:2] for turn in conversation.turns(here.pack().path)] == [
        ("user", "<b>fix</b>"),
        ("user", "\\x1b[2Jit"),
        ("tool_call", {"claude": "Bash", "codex": "exec_command"}[name] + ": make test"),
        ("tool_result", "x\n" * 5 + "... and 3 more"),
        ("assistant", "Fixed."),
    ]


def test_records_of_any_shape_pass_through(name, here, there):
    chance = random.Random(4)

    def scrambled(value):
        if chance.random() < 0.12:
            return chance.choice([None, 7, "", "\ud800\0", [], [[]], {}, [{}], True])
        if isinstance(value, dict):
            return {key: scrambled(item) for key, item in value.items()}
        return [scrambled(item) for item in value] if isinstance(value, list) else value

    for _ in range(60):
        talk = here.talk(name).exchange(TOKEN, "a")
        start = talk.path.read_text()
        later = talk.call("c", "ls").result("c", "x").assistant("b").call("d", "ls").records()[-4:]
        talk.path.write_text(start + "".join(f"{json.dumps(scrambled(r))}\n" for r in later))
        assert said(here.pack(talk.path, redact=True))[1] == "a"
        installed = there.install(here.pack(talk.path, encrypted=True))
        assert installed.path.read_text().startswith(talk.path.read_text())
        assert said(here.pack(encrypted=True))
