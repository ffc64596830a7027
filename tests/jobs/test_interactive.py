"""The corners of streams, terminals and steering that no environment changes."""

import os
import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from git_teleport import Failure, RunOptions, Screen, Stderr
from git_teleport.cli.escapes import Modes, replay
from git_teleport.model.events import Input
from git_teleport.runner.masker import Masker
from git_teleport.runner.output import OutputFile
from tests.jobs.contract import is_alive
from tests.jobs.contract_interactive import api, shell_at
from tests.support.hub import eventually


def read(log, offset=0):
    return [(type(chunk), bytes(chunk)) for chunk in log.tail(lambda: False, offset)]


def test_a_log_is_read_from_anywhere_after_a_crash_and_without_an_index(tmp_path):
    (log := OutputFile(tmp_path / "output")).create()
    for chunk in (b"a", b"b", Stderr(b"cde")):
        log.write(chunk)
    log.path.write_bytes(b"abc")  # its writer was killed, and the next is given the rest again
    assert read(log) == [(bytes, b"ab"), (Stderr, b"c")]
    for chunk in (Stderr(b"d"), Stderr(b"ef"), b"g"):
        log.write(chunk)
    assert read(log, 3) == [(Stderr, b"def"), (bytes, b"g")]
    (tmp_path / "output.streams").unlink()
    log.write(Stderr(b"h"))
    assert read(log) == [(bytes, b"abcdefgh")]


def test_a_terminal_is_never_kept_waiting_and_ends_up_masked():
    def on_screen(output):
        while b"\b \b" in output:
            before, _, after = output.partition(b"\b \b")
            output = before[:-1] + after
        return output

    chance, secret = random.Random(0), b"(Pdb) s3cret-s3cret"
    for _ in range(300):
        words = chance.choices([secret, b"(Pdb) ", b"(", secret[:12], b"x"], k=4)
        text, masker, shown, start = b"".join(words), Masker([secret.decode()]), b"", 0
        while start < len(text):
            end = start + chance.randint(1, 9)
            shown += masker.feed(text[start:end]) + masker.preview()
            start = end
            assert secret in text or len(on_screen(shown)) == len(text[:end])
        shown += masker.flush()
        assert on_screen(shown) == text.replace(secret, b"***")
    masker = Masker(["hunter2hunter2"])
    shown = [masker.feed(each) + masker.preview() for each in (b"\x1b[?25h", b"hun")]
    assert shown == [b"\x1b[?25h", b"***"]


def test_a_late_terminal_gets_the_modes_and_the_end_of_a_long_backlog():
    backlog = b"\x1b[?1049;1000h\x1b=\x1b[?1000l" + b"old\n" * 50_000 + b"\x1b[c\x1b]11;?\x07$ "
    shown = b"".join(replay([backlog[:9], backlog[9:] + b"\x1b[6n"], len(backlog)))
    assert shown.startswith(b"\x1b[?1049h\x1b=old\n") and shown.endswith(b"old\n$ \x1b[6n")
    assert len(shown) < 70_000
    (modes := Modes()).note(shown)
    assert modes.undoing() == b"\x1b>\x1b[?1049l\x1b[m"


def test_a_terminal_through_the_api_dies_with_its_runner(laptop):
    script = "trap '' HUP; stty size; echo $TERM $PPID $$; exec sleep 300"
    job = api(laptop).run(["sh", "-c", script], terminal=Screen(5, 7, "dumb"))
    eventually(lambda: job.logs().count("\n") == 2)
    *said, runner, command = job.logs().split()
    assert said == ["5", "7", "dumb"]
    os.kill(int(runner), signal.SIGKILL)
    eventually(lambda: not is_alive(command))
    assert laptop.teleport("run", "-t", "wc", "-l", input="a\n").stdout.split() == ["a", "1"]
    assert laptop.teleport("run", "-t", "wc", "-c", input="no end").stdout.split()[-1] == "end6"
    job.await_end()
    job.state.deliver(job.state.controls, Input("late"))
    assert not job.state.controls.path.exists()


def test_ctrl_c_at_a_terminal_stops_a_setup(laptop):
    laptop.write(".teleport.toml", "[setup]\ncommand = 'echo $((6*7)); sleep 300'\n")
    with shell_at(laptop) as user:
        user.type("git teleport run -t true; echo status $?\n")
        user.expect("\n42\r\n")
        user.type("\x03")
        user.expect("status 130")


def test_a_job_that_outlasts_its_pipe_is_named(laptop):
    said = laptop.sh("{ git teleport run sh -c 'while echo; do sleep .1; done' | head -1; } 2>&1")
    assert f"'git teleport cancel {api(laptop).job().cancel().id}' stops it" in said


def test_what_cannot_work_is_refused_before_a_launch(laptop):
    for options in (
        *(["-L", port] for port in ("0", "x", "1:2:3", "70000", "0.0.0.0:80")),
        ["-b", "-L", "8000"],
        ["-t", "--matrix=A=1,2"],
        ["--watch", "-t"],
        ["--watch", "--push"],
    ):
        assert laptop.error("teleport", "run", *options, "true")["code"] == "usage"
    with pytest.raises(Failure, match="impossible size"):
        api(laptop).launch(RunOptions(["true"], terminal=Screen(0, 0)))
    assert api(laptop).sessions() == []


def test_a_message_outlives_an_agent_that_is_finishing_or_is_named(laptop, tmp_path):
    teleport, slow = api(laptop), tmp_path / "slow"
    # The runner is held up while it gathers the job's changes, after the agent's last turn.
    hold = f"if [ -e {slow} ]; then touch {slow}.held; while [ -e {slow} ]; do sleep .05; done; fi"
    laptop.git("config", "filter.slow.clean", f"{hold}; cat")
    laptop.write(".gitattributes", "made filter=slow\n")
    first = teleport.run(agent="claude", prompt=f"run: echo 1 >made; touch {slow}")
    eventually(slow.with_suffix(".held").exists)
    with ThreadPoolExecutor() as pool:
        said = pool.submit(teleport.say, first.id, "run: sleep 300")
        eventually(first.state.controls.names)
        slow.unlink()
        second = said.result()
    assert second.id != first.id
    eventually(lambda: "> Bash" in second.logs())
    teleport.say(second.id, "and then this")
    assert second.cancel().notes[0] == "it was stopped before this message: and then this"


@pytest.mark.slow
def test_watch_at_a_terminal_survives_a_bad_edit_and_stops_on_ctrl_c(laptop):
    with shell_at(laptop) as user:
        # Its own output is no change, or no run would ever finish.
        watch = "git teleport run --watch -- sh -c 'sleep 1; sh job'; echo status $?"
        user.type(f"trap : INT; (trap : INT; {watch}) 2>&1 | tee -i log\n")
        user.expect("Waiting for a change")
        laptop.write(".teleport.toml", "not toml")
        user.expect("cannot be run")
        laptop.sh("echo 'echo $((6*7)); sleep 300' >job; rm .teleport.toml")
        user.expect("42")
        user.type("\x03")
        user.expect("status 130")
    [last] = api(laptop).sessions()
    assert api(laptop).job(last.id).wait().status == "cancelled"


def test_a_message_to_a_queued_job_is_its_next_turn(laptop, tmp_path):
    teleport, gate = api(laptop), tmp_path / "gate"
    first = teleport.run(["sh", "-c", f"until [ -e {gate} ]; do sleep .05; done"])
    job = teleport.run(agent="claude", prompt="first", after=first.id)
    assert teleport.say(job.id, "second").id == job.id and job.status == "queued"
    gate.touch()
    assert (job.wait().summary, job.wait().notes) == ("Turn 2: second", ())


def test_input_that_has_ended_stays_so_for_a_password_prompt(laptop):
    asking = "import getpass, select; select.select([0], [], []); getpass.getpass()"
    job = api(laptop).run([sys.executable, "-c", asking], terminal=Screen())
    job.write(b"")
    assert job.wait(30).summary == "EOFError"
