"""What every environment promises to somebody who sits at a job."""

import contextlib
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

from git_teleport import RunOptions, Stderr, Teleport
from tests.integration.terminal import terminal
from tests.support.hub import eventually, free_port

ECHO_SERVER = """
import socketserver, sys
class Mirror(socketserver.StreamRequestHandler):
    def handle(self):
        data = self.rfile.read()
        self.wfile.write(bytes(50_000_000) if data == b"flood" else data[::-1])
with socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Mirror) as server:
    print("listening")
    server.serve_forever()
"""


def exchange(port, data):
    with socket.create_connection(("127.0.0.1", port), 30) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def listeners(port):
    """The addresses of this process's own that listen on it."""
    found = []
    for number in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            each = socket.socket(fileno=number)
            try:
                if each.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    found.append(each.getsockname())
            finally:
                each.detach()
    return [address[0] for address in found if address[1:2] == (port,)]


def api(repo):
    return Teleport(repo.path, environ=os.environ | repo.env)


def shell_at(repo):
    """One that neither edits lines nor mends the terminal after a command, which would hide us."""
    return terminal(repo, "sh", "-c", 'exec >&0 2>&0; while read -r line; do eval "$line"; done')


class Interactive:
    takes_connections = True

    def test_a_port_is_forwarded_on_loopback_only(self, place, laptop):
        here, there = free_port(), free_port()
        options = ("-L", f"{here}:{there}", "--", sys.executable, "-c", ECHO_SERVER, there)
        with socket.create_server(("127.0.0.1", here)):
            refused = laptop.error("teleport", "run", *options)["code"]
        assert refused == ("port_taken" if self.takes_connections else "unsupported")
        assert api(laptop).sessions() == []
        if not self.takes_connections:
            return
        with contextlib.ExitStack() as foreground:
            wanted = RunOptions(list(map(str, options[3:])), ports=[options[1]])
            [job] = api(laptop).launch(wanted, watching=foreground).jobs
            eventually(lambda: job.logs() and listeners(here))
            assert listeners(here) == ["127.0.0.1"]
            # One whose answer nobody reads fills every buffer, and holds up no other.
            stalled = foreground.enter_context(socket.create_connection(("127.0.0.1", here)))
            stalled.sendall(b"flood")
            stalled.shutdown(socket.SHUT_WR)
            data = os.urandom(3_000_000)
            assert exchange(here, data) == data[::-1]
        assert not listeners(here)
        with job.forward(options[1]):
            assert exchange(here, b"again") == b"niaga"
        job.cancel()

    def test_streams_stay_apart_and_masked(self, place, laptop):
        script = r"""
            printf 'out\377 hunter'; printf 'err hunter2' >&2; read _
            printf '2hunter2 \303'; read _; echo hunter2 >&2; read _; printf '\251'
        """
        job = api(laptop).run(["sh", "-c", script], input=True, secrets={"K": "hunter2hunter2"})
        seen = {bytes: b"", Stderr: b""}
        # A lull shows nothing of what may be a secret.
        steps = [(b"out", b"err"), (b"*** ", b""), (b"", b"***\n")]
        for chunk in job.stream():
            seen[type(chunk)] += chunk
            if steps and all(map(bytes.__contains__, seen.values(), steps[0])):
                job.write(b"\n")
                del steps[0]
        assert seen == {bytes: b"out\xff *** \xc3\xa9", Stderr: b"err ***\n"}
        attached = laptop.teleport("attach", "-q", job.id, input="")
        assert (attached.stdout, attached.stderr) == ("out\udcff *** é", "err ***\n")
        assert laptop.teleport("logs", job.id).stdout.endswith("*** \udcc3***\n\udca9")

    def test_input_waits_for_its_reader(self, place, laptop, tmp_path):
        gate, written = tmp_path / "gate", []
        script = f"echo; until [ -e {gate} ]; do sleep .05; done; head -c 30000000 | wc -c"
        job = api(laptop).run(["sh", "-c", script], input=True)
        eventually(job.logs)

        def flood():
            while not job.state.has_ended and len(written) < 200:
                written.append(job.write(b"y" * 1_000_000))

        with ThreadPoolExecutor() as pool:
            flooding = pool.submit(flood)
            try:
                eventually(lambda: len(written) >= 8)
                laptop.teleport("shell", job.id, "--", "sleep", "1")
                waiting = len(written)
            finally:
                gate.touch()
            flooding.result()
        assert waiting < 15 and job.wait().summary == "30000000"
        assert not list(job.state.path.glob("*/*.input"))

    def test_a_terminal_has_its_size_and_keys_and_outlasts_its_clients(self, place, laptop):
        with shell_at(laptop) as user:
            user.resize(31, 101)
            user.type("git teleport run -it -eK=hunter2hunter2 -- env PS1='(job) ' sh -i\n")
            user.expect("Ctrl-] detaches")
            user.expect("(job) ")
            user.type("h")  # which may begin the secret, so a star stands for its echo
            user.expect("*")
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

    def test_a_shell_finds_the_checkout_until_it_is_reused(self, place, laptop):
        teleport = api(laptop)
        script = "echo made >new; echo began; read _"
        job = teleport.run(
            ["sh", "-c", script], input=True, variables={"V": "v"}, secrets={"K": "k"}
        )
        eventually(job.logs)
        if not self.takes_connections:
            assert laptop.error("teleport", "shell", job.id)["code"] == "unsupported"
            job.cancel()
            return
        ran = laptop.teleport("shell", job.id, input="cat new; echo $V$K >&2; exit 3", check=False)
        assert (ran.returncode, ran.stdout, ran.stderr) == (3, "made\n", "v\n")
        job.write(b"\n")
        job.wait()
        with shell_at(laptop) as user:
            user.resize(33, 99)
            user.type(f"git teleport shell {job.id} -- sh; echo status $?\n")
            eventually(lambda: user.is_raw)
            user.type("cat new; stty size; exit 4\r")
            user.expect("made\r\n33 99")
            user.expect("status 4")
        later = teleport.run(["ls"])
        assert later.wait().branch is None and "new" not in later.logs()
        assert f"reused by job {later.id}" in laptop.error("teleport", "shell", job.id)["message"]
        # What is changed in a shell outlasts the next job.
        assert "on no branch" in laptop.teleport("shell", "--", "sh", "-c", "echo mine >a").stderr
        assert teleport.run(["cat", "a"]).logs(follow=True) == "a\n"
        assert laptop.teleport("shell", later.id, "--", "cat", "a").stdout == "mine\n"

    def test_watching_runs_again_and_leaves_only_the_last(self, place, laptop):
        teleport = api(laptop)
        wanted = RunOptions(["sh", "-c", "cat a | tee made; grep -q quick a || sleep 300"])
        with contextlib.closing(teleport.run_on_change(wanted._replace(exclude=["b"]))) as runs:
            [slow] = next(runs).jobs
            eventually(slow.logs)
            laptop.write("b", "stays behind, and so is no change")
            laptop.write("a", "quick\n")
            assert slow.wait().status == "cancelled"
            [quick] = next(runs).jobs
            assert (quick.wait().status, quick.logs()) == ("completed", "quick\n")
        assert [each.id for each in teleport.sessions()] == [quick.id]
        assert teleport.inbox() == [] and not os.path.exists(slow.output_file)
        assert laptop.git("branch", "--list", "teleport/*") == ""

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
