"""What only a cluster does. Unless a test gives one, there is no volume claim."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from git_teleport import RunOptions
from tests.jobs.contract import output, run, started, switched_off
from tests.jobs.contract_long import failure_of, start
from tests.schedules.steps import RARELY, make_due_here
from tests.schedules.test_machine import tick
from tests.support.box import BUSYBOX_IMAGE, TOOLS_IMAGE
from tests.support.cluster import MANIFESTS, Namespace, pid_in_box, program_folders, renamed_tools
from tests.support.hub import HubProcess, eventually
from tests.support.machines import api

pytestmark = pytest.mark.box
# It exits 0 when it is told to stop, as a job that saves a checkpoint does.
LONG = "trap 'exit 0' TERM; echo x >half; echo began; sleep 300 & wait"

GATED = "spec: {schedulingGates: [{name: example.com/later}]}"


@pytest.fixture
def namespace(laptop, tmp_path):
    namespace = Namespace()
    laptop.env["KUBECONFIG"] = str(shutil.copy(namespace.user_config, tmp_path / "kubeconfig"))
    laptop.sh(f"kubectl config set-context --current --namespace {namespace.name}")
    configure(laptop, type="kubernetes", image=TOOLS_IMAGE, patience="1s")
    laptop.git("config", "--global", "teleport.env", "cluster")
    yield namespace
    eventually(lambda: not namespace.names(), 90)


@pytest.fixture
def place(namespace):
    """For `other_machine`."""


def configure(repo, **settings):
    for key, value in settings.items():
        repo.git("config", "--global", f"teleport-env.cluster.{key}", value)


def with_template(repo, text):
    (path := repo.path.parent / f"{os.urandom(4).hex()}.yaml").write_text(text)
    configure(repo, template=path)


def with_volume(repo, namespace):
    (volume := repo.path.parent / "volume").mkdir()
    volume.chmod(0o777)
    configure(repo, volume=namespace.claim(volume))
    return volume


def quota(namespace, **hard):
    namespace.create({"kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}})
    eventually(lambda: namespace.kubectl("get", "quota/q", "-ojsonpath={.status.used}"))


def pod_of(namespace, job_id):
    [pod] = eventually(lambda: namespace.names("pods", f"-lgit-teleport/job={job_id}"))
    return pod


def ungated(namespace, job_id):
    pod = pod_of(namespace, job_id)
    namespace.kubectl("patch", pod, "--type=merge", '-p{"spec": {"schedulingGates": null}}')
    return pod


def test_a_queued_job_needs_no_client_and_another_machine_takes_its_result(
    namespace, laptop, other_machine
):
    with_template(laptop, GATED)
    laptop.write("big", os.urandom(1_500_000))
    laptop.sh("git add big; git commit -qm big; git tag v1; echo edit >>a")
    script = r"wc -c <big; git tag; echo ${#KEY} $KEY; printf 'x\r\n' | tee -a a"
    job = run(laptop, script, "-b", "-eKEY=hunter2hunter2", "--cpu=100m", "--memory=256Mi")
    eventually(lambda: "scheduling gates" in (api(laptop).job_details(job["id"]).waiting or ""))
    with switched_off(job):
        specs = namespace.kubectl("get", "jobs,pods", "-ojson")
        assert "hunter2" not in specs
        limits = json.loads(specs)["items"][1]["spec"]["containers"][0]["resources"]["limits"]
        assert limits == {"cpu": "100m", "memory": "256Mi"}
        pod = ungated(namespace, job["id"])
        has_ended = "jsonpath={.status.containerStatuses[0].state.terminated.reason}=Completed"
        namespace.kubectl("wait", pod, f"--for={has_ended}", "--timeout=2m")
        branch = other_machine.json("teleport", "wait", job["id"])["branch"]
        log = b"".join(api(other_machine).job(job["id"]).stream())
        assert log == b"1500000\nv1\n14 ***\nx\r\n"
    assert laptop.json("teleport", "wait", job["id"])["branch"] == branch
    assert laptop.git("show", f"{branch}:a").split() == ["a", "edit", "x"]


def test_a_killed_client_finds_its_job_though_kubectl_has_moved_on(namespace, laptop):
    laptop.write("big", os.urandom(9_000_000))  # which no Secrets take
    laptop.commit()
    configure(laptop, patience="5m")
    launch = ("run", "-b", "--json", "--", "sh", "-c", "wc -c <big | tee size; sleep 300")
    job = json.loads((ran := laptop.teleport(*launch)).stdout)
    assert "must stay on" in ran.stderr
    eventually(lambda: output(job) == "9000000\n", 90)
    with switched_off(job):
        laptop.sh("kubectl config set-context other --cluster=test --user=user --namespace=other")
        laptop.sh("kubectl config use-context other")
    assert laptop.teleport("shell", job["id"], "--", "cat", "size").stdout == "9000000\n"
    assert laptop.json("teleport", "cancel", job["id"])["status"] == "cancelled"
    assert laptop.git("show", f"{api(laptop).job(job['id']).wait().branch}:size") == "9000000"


def test_with_a_volume_no_pod_waits_for_a_client_or_for_another_job(
    namespace, laptop, other_machine
):
    volume = with_volume(laptop, namespace)
    job = started(
        laptop, "echo began; until [ -e /teleport/go ]; do sleep .1; done; echo 1 | tee x"
    )
    follower = start(laptop, "cat x", after=job["id"])
    gave_way = ("pods", f"-lgit-teleport/job={follower.id}", "--field-selector=status.phase=Failed")
    eventually(lambda: namespace.names(*gave_way), 90)
    with switched_off(job):
        (volume / "go").touch()
        ended = "--for=jsonpath={.status.phase}=Succeeded"
        namespace.kubectl("wait", pod_of(namespace, job["id"]), ended, "--timeout=2m")
        assert "--volume claim-" in other_machine.error("teleport", "wait", job["id"])["hint"]
    assert laptop.git("show", f"{laptop.json('teleport', 'wait', job['id'])['branch']}:x") == "1"
    assert (output(job), follower.logs(follow=True)) == ("began\n1\n", "1\n")
    never = api(laptop).job(run(laptop, "true", "-b", "--gpus=1")["id"])
    assert never.wait().reason == "unschedulable"
    eventually((volume / "jobs" / never.id / "collected").exists)
    namespace.kubectl("delete", "jobs", "-lgit-teleport/desk")


def test_a_copy_goes_on_when_the_pod_ends_with_its_job(namespace, laptop, tmp_path):
    volume, size = with_volume(laptop, namespace), 100_000_000
    laptop.write(".gitignore", "out\n")
    saving = f"mkdir out; head -c {size} /dev/zero >out/big; echo 1 | tee out/small"
    job = start(laptop, f"{saving}; until [ -e /teleport/go ]; do sleep .1; done")
    eventually(job.logs)

    def end_it(activity, done, total):
        if not (volume / "go").exists():
            (volume / "go").touch()
            job.wait()
            # The keeper would wait a minute for the copy.
            namespace.kubectl("delete", "pods", f"-lgit-teleport/job={job.id}", "--grace-period=1")

    copied = api(laptop, progress=end_it).copy(job.id, "out", tmp_path / "got")
    sizes = {each.name: each.stat().st_size for each in (tmp_path / "got").iterdir()}
    assert copied.is_complete and sizes == {"big": size, "small": 2}
    namespace.kubectl("delete", "jobs", "-lgit-teleport/desk")


def test_running_out_of_memory_keeps_the_log_and_the_changes(namespace, laptop):
    hog = "echo x >half; echo $KEY >leak; echo began; read _; "
    hog += "exec python3 -c 'bytearray(b\"x\") * (1 << 30)'"
    key = "-eKEY=hunter2hunter2"
    jobs = [run(laptop, hog, "-bi", "--memory=128Mi", key)]
    # With cgroup v2 the kernel then kills the whole container.
    jobs.append(run(laptop, f"({hog}) || echo killed; sleep 300", "-bi", "--memory=128Mi", key))
    for job in jobs:
        api(laptop).job(job["id"]).write(b"\n")
    eventually(lambda: "killed" in output(jobs[1]), 90)
    os.kill(pid_in_box(jobs[1]["id"], 1), 9)
    for job in jobs:
        ending = api(laptop).job(job["id"]).wait()
        assert (ending.status, ending.reason) == ("failed", "out_of_memory")
        assert output(job).startswith("began\n")
        assert laptop.git("show", f"{ending.branch}:half") == "x"
        assert not laptop.git("ls-tree", ending.branch, "leak")


def test_a_pod_that_is_taken_away_says_why_and_runs_once(namespace, laptop):
    evicted, deleted, late = (
        api(laptop).launch(RunOptions(["sh", "-c", LONG], matrix=["N=1,2,3"])).jobs
    )
    eventually(lambda: all(job.logs() for job in (evicted, deleted, late)), 90)
    name = pod_of(namespace, evicted.id).removeprefix("pod/")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    address = f"/api/v1/namespaces/{namespace.name}/pods/{name}/eviction"
    namespace.kubectl("create", "--raw", address, "-f-", document=eviction)
    namespace.kubectl("delete", "--wait=false", f"job/teleport-{deleted.id}")
    namespace.kubectl("patch", pod_of(namespace, late.id), '-p{"spec":{"activeDeadlineSeconds":1}}')
    endings = [job.wait() for job in (evicted, deleted, late)]
    assert [(each.status, each.reason) for each in endings] == [
        ("failed", "evicted"),
        ("cancelled", "deleted"),
        ("timed_out", "deadline"),
    ]
    assert {laptop.git("show", f"{each.branch}:half") for each in endings} == {"x"}
    made = namespace.names("events", "--field-selector=reason=SuccessfulCreate")
    assert len(made) == 3


def test_a_pod_that_cannot_start_says_why(namespace, laptop):
    def launched(*options):
        return api(laptop).job(run(laptop, "true", "-b", *options)["id"])

    with_template(laptop, "spec: {containers: [{imagePullPolicy: Never}]}")
    jobs = {
        "no_image": launched("--image=localhost/absent:1"),
        "no_python": launched(f"--image={BUSYBOX_IMAGE}"),
        "unschedulable": launched("--gpus=1"),
    }
    with_template(laptop, "spec: {containers: [{env: [{name: PATH, value: /bin}]}]}")
    configure(laptop, python="/usr/bin/python3")
    jobs["old_git"] = launched()
    with_template(laptop, "spec: {hostNetwork: true}")
    jobs["admission_refused"] = launched()
    assert {reason: job.wait().reason for reason, job in jobs.items()} == {r: r for r in jobs}
    assert "nvidia.com/gpu" in jobs["unschedulable"].wait().summary
    with_template(laptop, "spec: {nodeSelecter: {}}")
    assert "nodeSelecter" in failure_of(start, laptop, "true").details[0]


def test_a_busy_node_or_quota_is_a_queue(namespace, laptop):
    quota(namespace, **{"requests.cpu": "400m"})
    running = started(laptop, LONG, "--cpu=200m")
    queued, hopeless = (run(laptop, "true", "-b", f"--cpu={n}")["id"] for n in ("200m", "1"))
    assert api(laptop).job(hopeless).wait().reason == "quota_exceeded"
    eventually(lambda: "exceeded quota" in api(laptop).job_details(queued).waiting)
    assert api(laptop).job(queued).cancel().summary == "cancelled before it started"
    namespace.kubectl("delete", "quota/q")
    # It fits the node only if it has all of it.
    whole = int(namespace.kubectl("get", "node/node", "-ojsonpath={.status.allocatable.cpu}"))
    queued = run(laptop, "true", "-b", f"--cpu={whole * 1000 - 50}m")["id"]
    eventually(lambda: "Insufficient cpu" in (api(laptop).job_details(queued).waiting or ""))
    assert failure_of(api(laptop).job(queued).wait, 6).code == "job_running"
    for job_id in (queued, running["id"]):
        api(laptop).job(job_id).cancel()


def test_a_launch_that_fails_or_is_killed_leaves_nothing(namespace, laptop, tmp_path):
    quota(namespace, secrets="1")
    assert failure_of(start, laptop, "true").code == "quota_exceeded"
    eventually(lambda: not namespace.names())
    namespace.kubectl("delete", "quota/q")
    (wrapper := tmp_path / "bin/kubectl").parent.mkdir()
    real = shutil.which("kubectl")
    wrapper.write_text(f'#!/bin/sh\n[ "$3" != patch ] || exec kill -9 $PPID\nexec {real} "$@"\n')
    wrapper.chmod(0o755)
    usual, laptop.env = laptop.env, laptop.env | {"PATH": f"{wrapper.parent}:{os.environ['PATH']}"}
    assert laptop.teleport("run", "-eK=v", "true", check=False).returncode
    laptop.env = usual
    [job] = namespace.names("jobs")
    assert namespace.names("secrets") and not namespace.names("pods")
    assert namespace.kubectl("get", job, "-ojsonpath={.spec.activeDeadlineSeconds}") == "600"
    namespace.kubectl("patch", job, '-p{"spec": {"activeDeadlineSeconds": 1}}')
    eventually(lambda: not namespace.names())
    assert api(laptop).job(job.rpartition("-")[2]).wait().reason == "runner_lost"


def test_a_result_that_nobody_collects_expires(namespace, laptop):
    configure(laptop, keep="1s")
    with_template(laptop, GATED)
    with switched_off(job := run(laptop, "true", "-b")):
        [name] = namespace.names("jobs")
        assert namespace.kubectl("get", name, "-ojsonpath={.spec.ttlSecondsAfterFinished}") == "1"
        namespace.kubectl("patch", name, '-p{"spec": {"ttlSecondsAfterFinished": 600}}')
        ungated(namespace, job["id"])
        namespace.kubectl("wait", name, "--for=condition=Failed", "--timeout=2m")
    assert api(laptop).job(job["id"]).wait().reason == "expired"


def test_adding_pins_the_cluster_and_checking_tries_it(namespace, laptop):
    laptop.write("pod.yaml", "kind: PodTemplate\ntemplate:\n  metadata:\n    labels: {team: a}\n")
    options = (f"--image={TOOLS_IMAGE}", "--template=pod.yaml", "--keep=1s")
    assert "warning" not in laptop.teleport("env", "add", "k", "--kubernetes", *options).stderr
    assert laptop.teleport("env", "list").stdout.split()[-1] == f"test/{namespace.name}"
    assert laptop.git("config", "teleport-env.k.template") == str(laptop.path / "pod.yaml")
    for option, said in {
        f"--image={BUSYBOX_IMAGE}": "no Python",
        "--namespace=default": "you may not create jobs",
    }.items():
        assert said in laptop.teleport("env", "add", "k", option).stderr


def test_each_image_is_set_up_for_itself_and_a_dry_run_makes_nothing(namespace, laptop):
    with_volume(laptop, namespace)
    laptop.write(".teleport.toml", '[setup]\ncommand = "echo once >>$HOME/made"\n')
    assert laptop.teleport("run", "-n", "true").returncode == 0
    assert not namespace.names()
    logs = [
        output(run(laptop, "cat ~/made", f"--image={image}"))
        for image in (TOOLS_IMAGE, renamed_tools("localhost/other:1"), TOOLS_IMAGE)
    ]
    assert [(each.startswith("Setting up"), each.split("\n").count("once")) for each in logs] == [
        (True, 1),
        (True, 1),
        (False, 1),
    ]
    with_template(laptop, "spec: {nodeSelecter: {}}")
    assert "nodeSelecter" in laptop.teleport("run", "-n", "true", check=False).stderr
    namespace.kubectl("delete", "jobs", "-lgit-teleport/desk")


def test_a_firing_keeps_its_kubeconfig_and_a_rerun_elsewhere_takes_that_image(namespace, laptop):
    api(laptop).add_schedule("nightly", RARELY, RunOptions(["true"]))
    make_due_here("nightly")
    own = laptop.env["KUBECONFIG"]
    laptop.env["KUBECONFIG"] = shutil.copy(own, f"{own}-of-the-service")
    laptop.sh("kubectl config rename-context test other")
    configure(laptop, context="test", namespace=namespace.name)
    [fired] = tick(laptop)
    assert api(laptop).job(fired.id).wait().status == "completed"
    image = renamed_tools("localhost/other:1")
    for key, value in {"type": "kubernetes", "image": image}.items():
        laptop.git("config", f"teleport-env.second.{key}", value)
    again = api(laptop).rerun(fired.id, env="second")
    assert (again.wait().status, again.state.spec().context.image) == ("completed", image)
    namespace.kubectl("delete", "jobs", "-lgit-teleport/desk")


def test_the_workers_manifest_runs_jobs_and_delivers_them_when_stopped(laptop, tmp_path):
    namespace = Namespace()
    as_it_is = ("patch", "--local", "-f", MANIFESTS / "workers.yaml", "-p{}", "--type=merge")
    deployment = json.loads(namespace.kubectl(*as_it_is, "-ojson"))
    namespace.kubectl("create", "--dry-run=server", "-f-", document=deployment)
    with HubProcess(tmp_path / "hub") as hub:
        laptop.env |= (user := hub.user()).env
        # Our image lacks git-teleport, and only the node's network reaches the hub.
        namespace.allow_privileges()
        path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
        lent = namespace.template([], program_folders(), PATH=path)["spec"]
        pod = deployment["spec"]["template"]["spec"]
        pod |= {"hostNetwork": True, "volumes": pod["volumes"] + lent["volumes"]}
        [worker], [more] = pod["containers"], lent["containers"]
        worker |= {key: worker[key] + more[key] for key in ("env", "volumeMounts")}
        worker |= {"image": TOOLS_IMAGE, "resources": more["resources"]}
        next(e for e in worker["env"] if e["name"] == "GIT_TELEPORT_STORE")["value"] = hub.url
        (token := tmp_path / "token").write_text(f"{user.token}\n")
        secret = ("secret", "generic", "git-teleport-worker", f"--from-file=token={token}")
        namespace.kubectl("create", *secret)
        namespace.create(deployment)
        eventually(user.queue().environments, 120)
        job = started(laptop, LONG, "--env=cluster")
        namespace.kubectl("delete", "deployment/git-teleport-worker")
        assert laptop.git("show", f"{api(laptop).job(job['id']).wait().branch}:half") == "x"
        eventually(lambda: not namespace.names("pods"), 90)
