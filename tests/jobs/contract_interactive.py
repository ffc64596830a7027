"""What every environment promises to somebody who sits at a job."""

import os
import signal

from git_teleport import Stderr, Teleport
from tests.integration.terminal import terminal
from tests.support.hub import eventually


def api(repo):
    return Teleport(repo.path, environ=os.environ | repo.env)


def shell_at(repo):
    """One that neither edits lines nor mends the terminal after a command, which would hide us."""
    return terminal(repo, "sh", "-c", 'exec >&0 2>&0; while read -r line; do eval "$line"; done')


class Interactive:
    def test_streams_stay_apart_and_masked(self, place, laptop):
        script = r"""
            printf 'out\377 hunter'; printf 'err hunter2' >&2; read _
            printf '2hunter2 \303'; read _; echo hunter2 >&2; read _; printf '\251'
        """
        job = api(laptop).run(["sh", "-c", script], input=True, secrets={"K": "hunter2hunter2"})
        seen = {bytes: b"", Stderr: b""}
        # A lull shows no more of what may be a secret than its first letters.
        steps = [(b"hun", b"hun"), (b"*** ", b""), (b"", b"***\n")]
        for chunk in job.stream():
            seen[type(chunk)] += chunk
            if steps and all(map(bytes.__contains__, seen.values(), steps[0])):
                job.write(b"\n")
                del steps[0]
        assert seen == {bytes: b"out\xff hun*** \xc3\xa9", Stderr: b"err hun***\n"}
        attached = laptop.teleport("attach", "-q", job.id, input="")
        assert (attached.stdout, attached.stderr) == ("out\udcff hun*** é", "err hun***\n")
        assert laptop.teleport("logs", job.id).stdout.endswith("*** \udcc3***\n\udca9")

    def test_a_terminal_has_its_size_and_keys_and_outlasts_its_clients(self, place, laptop):
        with shell_at(laptop) as user:
            user.resize(31, 101)
            user.type("git teleport run -it -eK=hunter2hunter2 -- env PS1='(job) ' sh -i\n")
            user.expect("(job) ")
            user.type("h")  # which may begin the secret, and is echoed all the same
            user.expect("h")
            user.type("ash; stty size; echo $TERM $K; printf '\\033[?25l\\033[6n'\r")
            user.expect("31 101\r\nvt100 ***\r\n\x1b[?25l\x1b[6n")
            user.resize(40, 120)
            user.type("until [ \"$(stty size)\" = '40 120' ]; do sleep .1; done; cat\rone\r")
            user.expect("one\r\n")
            user.expect("one\r\n")
            user.type("\x1a")
            user.expect("Stopped")
            user.type("kill -9 %1; sh -c 'echo $((6*7)); exec sleep 300'\r")
            user.expect("42")
            user.type("\x03")
            user.expect("(job) ")
            user.type("kept=yes\r\x1d")
            user.expect("\x1b[?25h")
            user.expect("in the background")
            [job] = api(laptop).sessions()
            assert not user.is_raw and job.status == "running"

            before = len(user.seen)
            user.type(f"sh -c 'echo $$ >../pid; exec git-teleport attach {job.id}'\n")
            user.expect("vt100 ***\r\n\x1b[?25l")
            assert user.is_raw and "\x1b[6n" not in user.seen[before:]
            os.kill(int(laptop.read("../pid")), signal.SIGKILL)
            user.expect("\x1b[?25h")
            eventually(lambda: not user.is_raw)

            user.type(f"git teleport attach {job.id}; echo status $?\n")
            eventually(lambda: user.is_raw)
            user.type("echo $kept | tee new; (exit 5)\r")
            user.expect("(exit 5)")
            user.expect("yes\r\n")
            user.type("\x04")
            user.expect("status 5")
            assert not user.is_raw and "hunter2hunter2\r\n(" not in user.seen
        assert laptop.git("show", f"{api(laptop).job(job.id).wait().branch}:new") == "yes"

    def test_a_running_agent_is_steered(self, place, laptop, tmp_path):
        teleport, gate = api(laptop), tmp_path / "gate"
        job = teleport.run(agent="claude", prompt="run: echo 1 >made; sleep 300")
        eventually(lambda: "> Bash" in job.logs())
        assert laptop.error("teleport", "say", job.id, "x", "--model=m")["code"] == "job_running"
        second = f"run: echo 2 >>made; until [ -e {gate} ]; do sleep .05; done"
        assert laptop.json("teleport", "say", "-b", "--interrupt", job.id, second)["id"] == job.id
        eventually(lambda: job.logs().count("> Bash") == 2)
        assert teleport.say(job.id, "run: echo 3 >>made").id == job.id
        gate.touch()
        # This one meets the job as it ends. Whichever job takes it, it is said once.
        eventually(lambda: "Turn 3" in job.logs())
        ended = teleport.say(job.id, "run: echo 4 >>made").wait()
        assert (ended.status, ended.summary) == ("completed", "Turn 4: run: echo 4 >>made")
        assert laptop.git("show", f"{ended.branch}:made").split()[-3:] == ["2", "3", "4"]
