"""Jobs that a script posts to a hub, with nothing but the fields that docs/hub.md describes."""

import os

import pytest

from tests.jobs.test_hub import hub, worker  # noqa: F401
from tests.support.repos import Repo

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def user(hub, agent_path, tmp_path_factory):  # noqa: F811
    with worker(
        user := hub.user(), tmp_path_factory.mktemp("worker"), agent_path, "--agent=claude"
    ):
        yield user


@pytest.fixture
def post(user, laptop):
    laptop.env |= user.env

    def post(events=(), environment="gpu", **context):
        body = {"environment_id": environment, "session_context": context, "events": events}
        return user.request("POST", "/v1/sessions", json=body).json()

    return post


def outcome(branch):
    return [
        {"type": "git_repository", "git_info": {"type": "git", "repo": "", "branches": [branch]}}
    ]


def event(**data):
    return {"type": "event", "data": data}


def prompt(text):
    return event(type="user", message={"role": "user", "content": text})


def test_a_command_runs_on_a_seed(post, laptop):
    laptop.make_wip()
    job = post(
        seed_bundle_file_id=laptop.json("seed", "upload")["file_id"],
        command=["sh", "-c", "echo $KEY $N $GIT_TELEPORT_PR $GIT_TELEPORT_MODEL; cp ../a copy"],
        directory="d",
        environment_variables={"KEY": "write-only"},
        variables={"N": "1234"},
        github_pr={"owner": "o", "repo": "r", "number": 7},
        model="m",
        outcomes=outcome("teleport/x"),
    )
    assert laptop.json("teleport", "wait", job["id"])["summary"] == "*** 1234 o/r#7 m"
    assert laptop.git("show", "teleport/x:d/copy") == "a\nstaged\nunstaged"


def test_a_source_is_set_up_once_and_has_its_own_name(post, laptop, origin):
    setup = {"command": ["sh", "-c", "echo >>times"], "inputs": ["a"]}
    script = "echo $(wc -l <times) $(basename $PWD) $(git rev-parse --abbrev-ref origin/HEAD)"
    for _ in range(2):
        job = post(sources=[{"url": str(origin)}], setup=setup, command=["sh", "-c", script])
        ended = laptop.json("teleport", "wait", job["id"])
        assert (ended["summary"], ended["notes"]) == ("1 origin origin/main", [])
    for bad in ({"setup": {"command": []}}, {"view": {"folder": "../x"}}):
        refused = post(sources=[{"url": str(origin)}], command=["true"], **bad)
        assert next(iter(bad)) in refused["error"]["message"]


def test_the_workers_agent_runs_a_prompt_on_a_source_and_takes_another_turn(post, laptop, origin):
    mode = event(type="control_request", request={"subtype": "set_permission_mode", "mode": "plan"})
    events = [mode, prompt("run: echo 1 >made")]
    job = post(events, sources=[{"url": str(origin)}], outcomes=outcome("teleport/x"))
    assert laptop.json("teleport", "wait", job["id"])["branch"] == "teleport/x"
    assert laptop.json("teleport", "list")[0]["id"] == job["id"]
    assert (
        laptop.json("teleport", "say", job["id"], "run: echo 2 >>made")["summary"][:7] == "Turn 2:"
    )
    assert laptop.git("show", "teleport/x:made") == "1\n2"


@pytest.mark.parametrize("kind", ["branch", "tag", "commit"])
def test_a_revision_that_the_owner_has_not_fetched(post, laptop, desktop, origin, tmp_path, kind):
    desktop.sh(
        "git commit -q --allow-empty -m later; git push -q; git switch -qc topic; echo t >t;"
        "git add t; git commit -qm t; git tag -am v v1; git push -q origin topic v1"
    )
    revision = {"branch": "topic", "tag": "v1", "commit": desktop.git("rev-parse", "HEAD")}[kind]
    source = {"url": str(origin), "revision": revision}
    job = post(sources=[source], command=["cp", "t", "u"], outcomes=outcome("teleport/x"))
    laptop.teleport("wait", job["id"])
    assert laptop.git("rev-parse", "teleport/x~") == desktop.git("rev-parse", "HEAD")
    laptop.teleport("resume", job["id"], "--into", tmp_path / "new")
    assert Repo(tmp_path / "new").read("u") == "t\n"


@pytest.mark.parametrize("unrestricted", [False, True])
def test_the_worker_pushes_only_where_it_may(post, laptop, origin, unrestricted):
    source = {"url": str(origin), "revision": "main", "allow_unrestricted_git_push": unrestricted}
    landing = {"outcomes": outcome("main"), "reuse_outcome_branches": True, "push_outcome": True}
    job = post(sources=[source], command=["touch", "new"], **landing)
    assert laptop.json("teleport", "wait", job["id"])["branch"] == "main"
    holders = laptop.git(
        "-C",
        origin,
        "branch",
        "--format=%(refname:short)",
        "--contains",
        laptop.git("rev-parse", "main"),
    )
    assert holders == ("main" if unrestricted else f"teleport/main-{job['id']}")


def test_no_outcomes_means_no_branch_and_an_existing_one_is_not_reused_unasked(
    post, laptop, origin
):
    job = post(sources=[{"url": str(origin)}], command=["touch", "new"])
    assert laptop.json("teleport", "wait", job["id"])["branch"] is None
    assert laptop.json("teleport", "pull", "--apply", job["id"])["applied"] == ["new"]
    laptop.git("branch", "mine")
    job = post(sources=[{"url": str(origin)}], command=["touch", "new"], outcomes=outcome("mine"))
    assert laptop.json("teleport", "wait", job["id"])["branch"] == f"teleport/mine-{job['id']}"


def test_a_source_that_is_not_there_fails_the_job_at_once(post, laptop, origin):
    job = post(sources=[{"url": str(origin), "revision": "gone"}], command=["true"])
    assert "it has no 'gone'" in laptop.json("teleport", "wait", job["id"], check=False)["summary"]


SOURCE = {"sources": [{"url": "https://example.invalid/r.git"}]}


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"command": ["true"]}, "'seed_bundle_file_id' nor 'sources'"),
        (SOURCE, "'command' nor a 'user' event"),
        (SOURCE | {"command": ["true"], "environment": None}, "'environment_id'"),
        (SOURCE | {"events": [prompt("hello")], "environment": "plain"}, "has no agent"),
        (SOURCE | {"command": ["true"], "directory": "a/../.."}, "'directory'"),
        (SOURCE | {"command": ["true"], "outcomes": outcome("a..b")}, "branch"),
        (SOURCE | {"command": ["true"], "checkout_key": "../x"}, "'checkout_key'"),
        ({"command": ["true"], "sources": [{"url": "ext::true"}]}, "source"),
    ],
)
def test_a_job_that_could_not_run_is_refused_with_what_it_lacks(post, user, fields, named):
    user.queue().register("plain")
    before = len(list(user.store().sessions()))
    error = post(**fields)["error"]
    assert error["code"] == "bad_job" and named in error["message"]
    assert len(list(user.store().sessions())) == before


def test_a_job_that_needs_a_later_release_is_refused(user):
    answer = user.request("POST", "/v1/sessions", json={"requires": [os.urandom(4).hex()]})
    assert (answer.status_code, answer.json()["error"]["code"]) == (400, "unsupported_format")
