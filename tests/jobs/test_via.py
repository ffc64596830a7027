"""Places that a command of the user's reaches."""

import shlex
import sys

import pytest

from tests.jobs.contract import RemoteContract, output, run
from tests.jobs.contract_long import Slots
from tests.support.box import TOOLS_IMAGE
from tests.support.repos import sealed_environment


def elsewhere(home, path):
    """A command that passes its arguments on, to another HOME."""
    variables = (f"{name}={value}" for name, value in sealed_environment(home, path).items())
    return shlex.join(["env", "-i", "-C", str(home), *variables])


def reach(repo, name, via):
    """Make that the default environment, without trying it."""
    settings = {f"teleport-env.{name}.type": "via", f"teleport-env.{name}.via": via}
    for key, value in (settings | {"teleport.env": name}).items():
        repo.git("config", "--global", key, value)


def joining(via):
    """The same behind two shells, as `ssh host 'su -c ...'` would be."""
    return (
        f"""sh -c 'exec sh -c "$*"' - sh -c {shlex.quote(shlex.quote('exec sh -c "$*"'))} - {via}"""
    )


@pytest.mark.slow
class TestVia(RemoteContract, Slots):
    @pytest.fixture
    def place(self, laptop, agent_path, tmp_path):
        reach(laptop, "far", elsewhere(tmp_path / "far", agent_path))
        return "far"


@pytest.mark.slow
def test_a_command_that_joins_its_arguments_installs_and_runs_there(laptop, tmp_path):
    via = joining(elsewhere(far := tmp_path / "far", "/usr/bin:/bin"))
    added = laptop.teleport(
        "env", "add", "far", "--via", via, "--python", sys.executable, "--install"
    )
    assert "warning" not in added.stderr
    job = run(laptop, "echo $HOME | tee new", "--env=far")
    assert output(job) == f"{far}\n" and job["branch"]
    assert "env -i" not in laptop.teleport("show", "--json", job["id"]).stdout


def test_a_command_that_cannot_serve_is_explained(laptop):
    def hint_for(via):
        reach(laptop, "far", via)
        return laptop.error("teleport", "run", "--env=far", "true")["hint"]

    assert "such as -i" in hint_for("""sh -c '"$@" </dev/null' -""")
    assert "| no-such-program sh" in hint_for("no-such-program")
    assert "--install far" in hint_for("env PATH=/usr/bin:/bin")
    for via in (" ", "# nothing", "a 'b", "-i"):
        assert (
            "not a command"
            in laptop.teleport("env", "add", "new", "--via", via, check=False).stderr
        )
    laptop.write(".teleport.toml", "[jobs.x]\ncommand = 'true'\nvia = 'env'\n")
    assert "your own to choose" in laptop.error("teleport", "run", "--env=local", "x")["hint"]


@pytest.mark.box
def test_podman_exec_reaches_a_container_that_has_only_git_and_python(laptop, podman):
    box = podman("run", "--detach", "--stop-timeout=0", "--env=HOME=/tmp", TOOLS_IMAGE)
    try:
        told = laptop.teleport("env", "add", "far", "--via", f"podman exec -it {box}").stderr
        assert "such as -t" in told
        laptop.teleport("env", "add", "far", "--via", f"podman exec -i {box}", "--install")
        laptop.make_wip()
        job = run(laptop, "cat a; hostname | tee new", "--env=far")
        assert output(job) == f"a\nstaged\nunstaged\n{podman('exec', box, 'hostname')}\n"
        assert job["branch"]
    finally:
        podman("rm", "--force", box)
