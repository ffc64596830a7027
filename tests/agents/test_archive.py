"""An arriving archive is someone else's."""

import io
import json
import random
import tarfile

import pytest

from git_teleport.agents import archive, conversation, jsonl
from git_teleport.agents.compression import zstd
from git_teleport.errors import Failure

ID = "11111111-2222-4333-8444-555555555555"
SAID = b'{"type":"user","uuid":"u","message":{"content":"hello"}}\n'
MAIN = (f"{ID}.jsonl", SAID)


def packed(*members, **manifest):
    """Version 1 of the format, written without our own writer."""
    manifest = {"version": 1, "agent": "claude", "conversation_id": ID} | manifest
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as tar:
        for name, content, *rest in [("manifest.json", json.dumps(manifest).encode()), *members]:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            for field, value in dict(*rest).items():
                setattr(header, field, value)
            tar.addfile(header, io.BytesIO(content))
    return [zstd.compress(output.getvalue())]


def refusal(chunks):
    with pytest.raises(Failure) as caught, conversation.receive(chunks):
        pass
    return caught.value.code


def test_version_1_opens(here):
    with conversation.receive(packed(MAIN, (f"{ID}/tool-results/a.txt", b"a"))) as arrival:
        installed = conversation.install(arrival, here.enter())
    assert installed.path.read_bytes().startswith(SAID)
    assert (installed.path.with_suffix("") / "tool-results/a.txt").read_bytes() == b"a"


@pytest.mark.parametrize(
    "members",
    [
        [],
        [(f"{ID}.jsonl", b"")],
        [("../../settings.json", SAID)],
        [MAIN, ("memory/MEMORY.md", b"x")],
        [MAIN, ("/tmp/x", b"x")],
        [MAIN, (f"{ID}/subagents/../../../../settings.json", b"x")],
        [MAIN, (f"{ID}/subagents/{'x' * 300}", b"x")],
        [MAIN, (f"{ID}/subagents/a", b"", {"type": tarfile.SYMTYPE, "linkname": "/tmp"})],
        [MAIN, (f"{ID}/subagents/a", b"x"), (f"{ID}/subagents/a/b", b"x")],
        [MAIN, (f"{ID}/subagents/a", b"x", {"pax_headers": {"comment": "x" * 2_000_000}})],
        [MAIN, MAIN],
    ],
)
def test_only_a_conversations_own_files_are_accepted(members):
    assert refusal(packed(*members)) == "bad_transcript"


def test_codex_transcript_must_be_the_one_named():
    header = json.dumps({"type": "session_meta", "payload": {"id": ID.replace("1", "9")}}).encode()
    name = f"2026/01/02/rollout-2026-01-02T03-04-05-{ID}.jsonl"
    assert refusal(packed((name, header), agent="codex")) == "bad_transcript"


def test_bad_manifests():
    assert refusal(packed(MAIN, version=2)) == "unsupported_format"
    assert refusal(packed(MAIN, agent="newer")) == "unsupported_format"
    assert refusal(packed(("../x.jsonl", SAID), conversation_id="../x")) == "bad_transcript"


def test_limits_hold_at_both_ends(here, monkeypatch):
    here.talk("claude").exchange("x" * 2000, "y")
    whole = here.pack().path
    for module, limit in ((archive, "MAX_SIZE"), (jsonl, "MAX_RECORD_SIZE")):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, 1000)
            assert refusal(whole) == "too_large"
            with pytest.raises(Failure, match="than"):
                here.pack()


def test_damage_is_noticed(here):
    here.talk("claude").exchange("hello", "goodbye")
    whole, chance = here.pack().path.read_bytes(), random.Random(1)
    for _ in range(100):
        at = chance.randrange(8, len(whole))
        assert refusal([whole[:at]]) == "bad_transcript"
        changed = whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]
        assert refusal([changed]) in ("bad_transcript", "unsupported_format")


def test_lines_read_backward_as_they_do_forward(monkeypatch):
    monkeypatch.setattr(jsonl, "_BACKWARD_STEP", 4)
    chance = random.Random(2)
    for _ in range(300):
        text = bytes(chance.choices(b"abc\n", k=chance.randrange(60)))
        assert list(jsonl.lines_backward(io.BytesIO(text))) == text.split(b"\n")[::-1]
