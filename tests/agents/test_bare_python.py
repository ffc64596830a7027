"""The far end of a job has the standard library and nothing else."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import git_teleport
from git_teleport.agents import conversation
from git_teleport.errors import Failure

TOKEN = "ghp_" + "a1B2c3" * 6
ROUND_TRIP = """
import sys
from pathlib import Path
sys.modules["compression.zstd"] = None
from git_teleport.agents import conversation

packed = Path(sys.argv[1])
with conversation.receive(packed) as arrival:
    installed = conversation.install(arrival, Path.cwd())
conversation.pack(conversation.find(installed.conversation_id, Path.cwd()), packed, redact=True)
"""


def through_bare_python(machine, path):
    directory = machine.enter()
    environment = os.environ | {"PYTHONPATH": str(Path(git_teleport.__file__).parents[1])}
    command = [sys.executable, "-S", "-c", ROUND_TRIP, path]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


def test_a_conversation_goes_there_and_comes_back_redacted(name, here, there):
    here.talk(name).exchange("héllo", f"use {TOKEN}")
    packed = here.pack(encrypted=True)
    conversation.repack_for_any_python(packed.path, packed.path)
    assert through_bare_python(there, packed.path).stderr == ""
    question, answer, notice = conversation.turns(packed.path)
    assert question.text == "héllo" and answer.text.startswith("use ghp_REDACTED")
    assert str(there.directory) in notice.text
    assert here.install(packed).outcome == "both"


def test_zstd_is_named_where_it_is_lacking(here, there):
    here.talk("claude").exchange("a", "b")
    assert "zstd, which this Python lacks" in through_bare_python(there, here.pack().path).stderr


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-4], lambda data: data[:-8] + bytes(4) + data[-4:]]
)
def test_damaged_gzip_is_refused(here, damage):
    here.talk("claude").exchange("a", "b")
    path = here.pack().path
    conversation.repack_for_any_python(path, path)
    with pytest.raises(Failure) as caught, conversation.receive([damage(path.read_bytes())]):
        pass
    assert caught.value.code == "bad_transcript"
