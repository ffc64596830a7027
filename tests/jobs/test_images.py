"""What needs no container engine. See test_containers.py for the rest."""

import functools
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from git_teleport import RunOptions
from git_teleport.model.job import IMAGE_NAME
from git_teleport.repo.git import Git
from git_teleport.runner.container.anonymity import as_provided
from git_teleport.runner.folder import Folder
from git_teleport.runner.provisions import Provisions
from tests.jobs.contract_interactive import api
from tests.jobs.contract_long import ended, failure_of
from tests.support.hub import hub  # noqa: F401 (a fixture)
from tests.support.programs import need


@pytest.mark.parametrize("name", ["--privileged", "-v", "dir:/etc", "oci:../x", "a b", "a\n", "é"])
def test_an_image_is_neither_an_option_nor_a_path(laptop, name):
    assert failure_of(api(laptop).launch, RunOptions(["true"], image=name)).code == "bad_image"


def test_the_names_that_registries_use_are_images():
    names = ("alpine", "python:3.13-slim", "localhost:5000/a/b_c:v1", f"a.io/b:1@sha256:{'0' * 64}")
    assert all(map(IMAGE_NAME.fullmatch, names))


def test_the_network_is_never_left_on_for_want_of_an_image(laptop):
    assert failure_of(api(laptop).run, ["true"], network=False).code == "usage"


@pytest.mark.parametrize("hides_credentials", [False, True])
def test_a_guest_reaches_public_servers_and_no_path(laptop, origin, tmp_path, hides_credentials):
    need("git-lfs")
    laptop.sh(f"""
        git lfs install --skip-repo; git lfs track x; echo large >x; git add -A; git commit -qm x
        git lfs push origin main; rm -r .git/lfs; git -C {origin} update-server-info
    """)
    (folder := Folder(tmp_path)).provide(
        Provisions(hides_disk=True, hides_credentials=hides_credentials)
    )
    files = functools.partial(SimpleHTTPRequestHandler, directory=origin)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server, as_provided(folder):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        git, url = Git(laptop.path), f"http://127.0.0.1:{server.server_port}"
        reached = [git.succeeds("ls-remote", each) for each in (url, origin)]
        server.shutdown()
        assert reached == [True, False] and not git.succeeds("lfs", "fetch")
    assert Git(laptop.path).succeeds("lfs", "fetch")


def test_gc_runs_no_git_where_a_shell_was_lost(laptop, home, tmp_path):
    job = ended(laptop, "true")
    [idle] = home.glob(".cache/git-teleport/checkouts/*/*/idle")
    idle.with_name("busy").write_text(job.id)
    top = idle.with_name("checkout")
    laptop.git("-C", top, "config", "core.fsmonitor", f"touch {tmp_path}/ran")
    os.utime(idle, (0, 0))
    assert str(top) in [each.name for each in api(laptop).gc().kept]
    assert top.exists() and not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_posted_image_makes_an_older_worker_refuse(hub):  # noqa: F811
    (user := hub.user()).queue().register("gpu")
    context = {"sources": [{"url": "/none"}], "command": ["true"], "image": "alpine"}
    body = {"environment_id": "gpu", "session_context": context}
    assert user.request("POST", "/v1/sessions", json=body).json()["requires"] == ["image"]
