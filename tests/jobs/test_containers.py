"""What a container keeps a job from, and how its own faults are told."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from tests.jobs.contract import is_alive
from tests.jobs.contract_interactive import api, exchange
from tests.jobs.contract_long import ended, failure_of, start
from tests.jobs.contract_view import Ran
from tests.jobs.test_hub import worker
from tests.stores.test_remote_http import AUTHORIZATION, address  # noqa: F401 (a fixture)
from tests.support.box import BUSYBOX_IMAGE, TOOLS_IMAGE
from tests.support.hub import HubProcess, eventually, free_port
from tests.support.podman import rootless
from tests.support.programs import need
from tests.support.sshd import running_sshd

pytestmark = [pytest.mark.box, pytest.mark.usefixtures("podman")]


@pytest.fixture
def sshd(podman, tmp_path_factory):
    """With podman on its PATH."""
    with running_sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


def answer_at(port):
    try:
        return exchange(port, b"")
    except OSError:
        return None


def test_a_job_has_its_checkout_and_links_and_nothing_else(laptop, podman, tmp_path, home):
    (data := tmp_path / "data").mkdir()
    laptop.teleport("env", "add", "local", f"--link=in={data}", f"--image={BUSYBOX_IMAGE}")
    laptop.write(".gitignore", "cache\n")
    laptop.env["MINE"] = laptop.env["http_proxy"] = "of-the-host"
    script = f"""
        ! command -v git python3; env | grep -c of-the-host || :
        for each in {laptop.path}/a {laptop.path}/.git/config {home}/.gitconfig; do [ ! -e $each ]; done
        ! touch {laptop.path}/.git/objects/x 2>&-; grep CapEff /proc/self/status
        echo made | tee new cache in/out ~/kept; printf %s "$KEY" | wc -c; echo "$PLAIN"; read _
    """
    secret = "hunter2 'and'\n$(more)"
    variables = {"PLAIN": "a\nb", "CONTAINER_HOST": "for the job, not the engine"}
    job = start(laptop, script, secrets={"KEY": secret}, variables=variables, input=True)
    eventually(lambda: job.logs().endswith("b\n") or job.state.has_ended)
    assert job.logs().split() == ["0", "CapEff:", "0" * 16, "made", str(len(secret)), "a", "b"]
    assert "hunter2" not in podman("inspect", *podman.containers_of(job.id))
    assert subprocess.run(["pgrep", "-f", "hunter2 .and"]).returncode == 1
    assert not any(b"hunter2" in p.read_bytes() for p in home.rglob("*") if p.is_file())
    job.write(b"\n")
    assert laptop.git("show", f"{job.wait().branch}:new") == (data / "out").read_text().strip()
    assert podman.containers_of(job.id) == []
    look = "cat cache ~/kept 2>&- || :"
    assert [Ran(laptop, look, image=each).log for each in (None, TOOLS_IMAGE, "")] == [
        "made\nmade\n",
        "",
        "",
    ]
    assert Ran(laptop, look, fresh=True).log == ""


def test_a_named_job_has_its_image_and_is_set_up_again_when_that_changes(laptop, podman):
    podman("tag", BUSYBOX_IMAGE, image := "localhost/moving:1")
    laptop.write(
        ".teleport.toml",
        f"""
        setup.command = "command -v git >.found || :"
        jobs.look = {{ command = "cat .found", image = "{image}" }}
        """,
    )
    assert Ran(laptop, job="look").log.endswith("|| :\n")
    assert Ran(laptop, job="look").log == ""
    podman("tag", TOOLS_IMAGE, image)
    assert (ran := Ran(laptop, job="look")).log.endswith("|| :\n/usr/bin/git\n")
    assert api(laptop).rerun(ran.job.id).logs(follow=True) == "/usr/bin/git\n"


def test_the_network_is_off_on_request_and_a_port_is_still_forwarded(laptop):
    script = f"echo; exec nc -l -p {(port := free_port())} -e echo inside"
    job = start(laptop, script, image=BUSYBOX_IMAGE, network=False)

    def answers():
        return answer_at(port) == b"inside\n"

    eventually(job.logs)
    assert not answers()
    with job.forward(port):
        eventually(answers)
    job.wait()
    job = start(laptop, script, image=BUSYBOX_IMAGE)
    eventually(answers)
    job.wait()


def test_a_port_is_forwarded_from_an_engine_in_a_virtual_machine(laptop, podman, tmp_path):
    """Such an engine names no process of this machine's. The job ends with its answer under way."""
    engine = tmp_path / "podman"
    engine.write_text(f'case "$*" in *State.Pid*) echo 0 ;; *) exec {podman.program} "$@" ;; esac')
    laptop.git("config", "--global", "teleport.containerEngine", f"sh {engine}")
    stall = "killall -STOP nc; (sleep .3; killall -CONT nc) >/dev/null 2>&1 &"
    script = f"echo; exec nc -l -p {(port := free_port())} -e sh -ec '{stall} echo inside'"
    eventually((job := start(laptop, script, image=BUSYBOX_IMAGE, network=False)).logs)
    with job.forward(port):
        eventually(lambda: answer_at(port) == b"inside\n")
    job.wait()


def test_nothing_that_a_job_leaves_is_obeyed_or_followed(laptop, origin, tmp_path, home):
    """Each line would have the runner touch `ran`, or read or delete the file `outside/private`."""
    ran, outside = tmp_path / "ran", tmp_path / "outside"
    laptop.sh(f"""
        git init -q {outside}; echo unseen >{outside}/private; git submodule add -q {origin} sub
        git commit -qm sub; git config --global filter.tidy.clean 'sh tidy'; echo '*.o' >.gitignore
    """)
    script = f"""
        echo own >b; git commit -qam own; echo edit >>sub/a
        echo 'touch {ran}; cat' >tidy; echo 'd/new filter=tidy' >.gitattributes; echo x >d/new
        git init -q inner; (cd inner; echo 1 >f; git add f; git -c user.name=n -c user.email=e commit -qm f)
        git add inner 2>&-; echo 2 >inner/f
        ln -s {outside} way; ln -s {outside}/private r.o; mkdir far; echo gitdir: {outside}/.git >far/.git
        git update-index --add --cacheinfo 100644,$(git rev-parse :a),way/private \\
            --cacheinfo 160000,$(git rev-parse HEAD),far
        for each in .git .git/modules/sub inner/.git; do
            mkdir -p $each/info $each/hooks; echo '* filter=own' >$each/info/attributes
            printf '[filter "own"]\\nclean = "touch {ran}; cat"\\n' >>$each/config
            printf '[core]\\nfsmonitor = touch {ran}\\n' >>$each/config
        done
        echo {outside}/.git/objects >>.git/objects/info/alternates
        mkdir .git/annex; echo '{{"{outside}/private": 1}}' >.git/annex/lent
        ln -s {outside} .git/seed; echo {outside}/.git >.git/commondir; echo ready; read _
    """
    job = start(laptop, script, image=TOOLS_IMAGE, input=True, artifacts=["*.o", "way/private"])
    eventually(lambda: "ready" in job.logs() or job.state.has_ended)
    assert job.logs().endswith("ready\n")
    for path in ("way/private", "r.o", "way"):
        assert "container" in failure_of(api(laptop).copy, job.id, path, tmp_path / "got").message
    assert api(laptop).copy(job.id, "a", tmp_path / "got").files == 1
    job.write(b"\n")
    receipt = job.wait()
    assert receipt.status == "completed"
    assert [Path(each).name for each in receipt.artifacts] == ["new"]  # as no filter has seen it
    assert laptop.git("log", "-1", "--format=%s", f"{receipt.branch}~") == "own"
    assert "unseen" not in laptop.git("log", "-p", receipt.branch)
    assert any("submodule sub" in note for note in receipt.notes)
    assert Ran(laptop, "cat sub/a; git status -s", image=TOOLS_IMAGE).log == "a\n"
    assert not ran.exists() and (outside / "private").read_text() == "unseen\n"
    assert sorted(os.listdir(outside)) == [".git", "private"]


def test_a_mess_costs_neither_this_job_its_work_nor_the_next_its_checkout(laptop, tmp_path):
    shut = "echo x >d/new; mkfifo d/.gitignore; chmod 0 a d/new d .git/HEAD .git . ~"
    assert Ran(laptop, shut, image=BUSYBOX_IMAGE).changed == ["d/new"]
    ran = Ran(laptop, "cat a .git/HEAD; touch ~/x d/next", image=BUSYBOX_IMAGE)
    assert (ran.log, ran.changed) == ("a\nref: refs/heads/main\n", ["d/next"])
    too_deep = "d=$(printf %0250d/ 1 2 3 4 5 6 7 8 9); mkdir -p $d; cd $d; mkdir -p $d"
    ran = Ran(laptop, f"echo only >new; {too_deep}", image=BUSYBOX_IMAGE)
    assert ran.receipt.reason == "unsafe_checkout"
    api(laptop).copy(ran.job.id, "new", tmp_path / "got")
    assert (tmp_path / "got").read_text() == "only\n"
    assert Ran(laptop, "ls", image=BUSYBOX_IMAGE).log.split() == ["a", "b", "d", "e"]


def test_a_killed_runner_leaves_no_container_and_its_checkout_is_checked(laptop, podman, tmp_path):
    script = f"git config core.fsmonitor 'touch {tmp_path}/ran'; echo $$ | tee new; exec sleep 300"
    eventually((job := start(laptop, script, image=TOOLS_IMAGE)).logs)
    command = podman.pid_here(job.id, job.logs())
    os.kill(podman.pid_here(job.id, 1), 9)
    assert job.wait().reason == "runner_lost"
    eventually(lambda: not podman.containers_of(job.id))
    assert not is_alive(command)
    ended(laptop, "true", image=TOOLS_IMAGE)
    [rescued] = tmp_path.glob(f"home/.cache/git-teleport/checkouts/*/rescued-{job.id}")
    assert laptop.git("-C", rescued, "status", "-s") == "?? new"
    assert not (tmp_path / "ran").exists()


def test_over_ssh_a_job_its_shell_and_its_follower_are_contained(laptop, origin, sshd):
    laptop.env |= sshd.environment()
    laptop.teleport("env", "add", "box", sshd.host, "--image", BUSYBOX_IMAGE)
    laptop.sh(f"ln -s {origin} there; ln -s /absent not-there; git add -A")
    first = Ran(laptop, "echo 1 >first", env="box", no_network=True)
    assert first.notes.count("which is no part of the snapshot") == 2
    look = f"cat first; [ ! -e {origin} ]"
    assert laptop.teleport("shell", first.job.id, "--", "sh", "-c", look).stdout == "1\n"
    second = Ran(laptop, look, env="box", after=first.job.id)
    assert (second.log, second.receipt.exit_code) == ("1\n", 0)


def test_the_commands_own_status_is_never_taken_for_a_fault_of_the_container(laptop, podman):
    def ending(*command, image=BUSYBOX_IMAGE):
        receipt = api(laptop).run(command, image=image).wait()
        return receipt.exit_code, receipt.reason

    assert [ending("sh", "-c", f"exit {n}") for n in (125, 137)] == [(125, None), (137, None)]
    assert (ending("absent"), ending("./a")) == ((127, None), (126, None))
    assert ending("true", image="localhost/absent:1") == (None, "image_missing")
    laptop.git("config", "--global", "teleport.containerOptions", "--memory=32m --memory-swap=32m")
    job = ended(laptop, "echo x >half; tail /dev/zero", image=BUSYBOX_IMAGE)
    assert (job.wait().reason, job.wait().exit_code) == ("out_of_memory", 137)
    assert laptop.git("show", f"{job.wait().branch}:half") == "x"
    eventually((job := start(laptop, "echo; sleep 300", image=BUSYBOX_IMAGE)).logs)
    podman("kill", *podman.containers_of(job.id))
    assert job.wait().reason == "container_failed"
    laptop.git("config", "--global", "teleport.containerOptions", "--no-such-option")
    assert ending("true") == (None, "container_failed")
    laptop.git("config", "--global", "teleport.containerEngine", "no-such-engine")
    assert ending("true") == (None, "no_engine")
    laptop.teleport("env", "add", "local", "--image", BUSYBOX_IMAGE)
    assert "no 'no-such-engine'" in laptop.teleport("env", "check", check=False).stderr


def test_a_worker_keeps_other_peoples_jobs_in_its_image(laptop, origin, tmp_path):
    with HubProcess(tmp_path / "data") as hub:
        owner, guest = hub.user(), hub.user()
        options = ("--allow-user", guest.name, "--image", BUSYBOX_IMAGE, "--no-network")
        with worker(owner, tmp_path / "worker", os.environ["PATH"], *options):
            script = f"ls -d {origin} 2>&- || :; nc 127.0.0.1 {hub.port} -e true 2>&- && echo online || :"
            laptop.env |= owner.env
            assert Ran(laptop, script, env="gpu", image=BUSYBOX_IMAGE).log == "online\n"
            assert Ran(laptop, f"ls -d {origin}", env="gpu").log == f"{origin}\n"
            laptop.env |= guest.env
            theirs = f"{owner.name}/gpu"
            ran = Ran(laptop, f"{script}; echo x >new; ln -s {origin} way", env=theirs)
            assert (ran.log, ran.changed) == ("", ["new", "way"])
            refused = Ran(laptop, "true", env=theirs, image=TOOLS_IMAGE).receipt
            assert refused.reason == "image_not_allowed"
            context = {"sources": [{"url": str(origin)}], "command": ["cat", "a"]}
            job = guest.request(
                "POST", "/v1/sessions", json={"environment_id": theirs, "session_context": context}
            ).json()
            eventually(lambda: guest.store().session(job["id"]).result)
            assert guest.store().session(job["id"]).result.reason == "missing_base"


@pytest.mark.parametrize("is_lent", [False, True])
def test_other_people_get_a_workers_credentials_only_if_lent(laptop, address, tmp_path, is_lent):  # noqa: F811
    url, home = f"http://{address}/origin.git", tmp_path / "worker"
    home.mkdir()
    (home / ".netrc").write_text("machine 127.0.0.1 login user password hunter2\n")
    header = (f"http.{url}.extraHeader", f"Authorization: {AUTHORIZATION}")
    laptop.git("remote", "set-url", "origin", url)
    with HubProcess(tmp_path / "data") as hub:
        owner, guest = hub.user(), hub.user()
        theirs = f"{owner.name}/gpu"

        def fetched_for(user):
            context = {"sources": [{"url": url}], "command": ["cat", "a"], "image": BUSYBOX_IMAGE}
            body = {"environment_id": theirs, "session_context": context}
            job = user.request("POST", "/v1/sessions", json=body).json()
            eventually(lambda: user.store().session(job["id"]).result)
            return user.store().session(job["id"]).result.reason != "missing_base"

        options = ["--allow-user", guest.name, "--image", BUSYBOX_IMAGE]
        with worker(owner, home, os.environ["PATH"], *options, *["--lend-credentials"] * is_lent):
            assert (fetched_for(owner), fetched_for(guest)) == (True, is_lent)
            laptop.git("config", "--file", home / ".gitconfig", *header)
            assert fetched_for(guest) == is_lent
            laptop.env |= guest.env
            assert Ran(laptop, "cat a", env=theirs).log == "a\n"


def test_dockers_client_does_as_well(laptop, podman, tmp_path):
    """Against podman's imitation of its API, as the box has no Docker engine."""
    socket = Path(f"/run/docker-{os.getpid()}.sock")
    engine = shlex.join([need("docker"), f"--host=unix://{socket}"])
    laptop.git("config", "--global", "teleport.containerEngine", engine)
    serve = [podman.program, "system", "service", "--time=0", f"unix://{socket}"]
    with subprocess.Popen(serve) as service:
        try:
            eventually(socket.exists)
            script = (
                "trap 'echo heard | tee new; exit 7' USR1; read x; echo $x $K; sleep 300 & wait"
            )
            options = {"image": BUSYBOX_IMAGE, "network": False, "variables": {"K": "v"}}
            (job := start(laptop, script, input=True, **options)).write(b"ready\n")
            eventually(lambda: job.logs() or job.state.has_ended)
            job.send_signal(signal.SIGUSR1)
            assert (job.wait().exit_code, job.logs()) == (7, "ready v\nheard\n")
            assert job.wait().branch and not podman.containers_of(job.id)
        finally:
            service.terminate()


def test_files_are_the_users_under_rootless_podman(laptop, podman):
    need("newuidmap", "setpriv")
    with rootless(podman) as (home, via):
        laptop.teleport("env", "add", "far", "--via", via, "--install", "--image", BUSYBOX_IMAGE)
        port = free_port()
        script = f"id -u | tee new; mkdir -p shut/.git; chmod 100 shut; nc -l -p {port} -e echo hi"
        job = start(laptop, script, env="far", network=False)
        eventually(lambda: job.logs() or job.state.has_ended)
        assert job.logs() == f"{home.stat().st_uid}\n"
        with job.forward(port):
            eventually(lambda: answer_at(port) == b"hi\n")
        assert job.wait().branch
        [checkout] = home.glob(".cache/git-teleport/checkouts/*/*/checkout")
        assert {each.lstat().st_uid for each in checkout.rglob("*")} == {home.stat().st_uid}
