"""What needs no container engine. See test_containers.py for the rest."""

import pytest

from git_teleport import RunOptions
from git_teleport.model.job import IMAGE_NAME
from tests.jobs.contract_interactive import api
from tests.jobs.contract_long import failure_of
from tests.support.hub import hub  # noqa: F401 (a fixture)


@pytest.mark.parametrize("name", ["--privileged", "-v", "dir:/etc", "oci:../x", "a b", "a\n", "é"])
def test_an_image_is_neither_an_option_nor_a_path(laptop, name):
    assert failure_of(api(laptop).launch, RunOptions(["true"], image=name)).code == "bad_image"


def test_the_names_that_registries_use_are_images():
    names = ("alpine", "python:3.13-slim", "localhost:5000/a/b_c:v1", f"a.io/b:1@sha256:{'0' * 64}")
    assert all(map(IMAGE_NAME.fullmatch, names))


def test_the_network_is_never_left_on_for_want_of_an_image(laptop):
    assert failure_of(api(laptop).run, ["true"], network=False).code == "usage"


@pytest.mark.slow
def test_a_posted_image_makes_an_older_worker_refuse(hub):  # noqa: F811
    (user := hub.user()).queue().register("gpu")
    context = {"sources": [{"url": "/none"}], "command": ["true"], "image": "alpine"}
    body = {"environment_id": "gpu", "session_context": context}
    assert user.request("POST", "/v1/sessions", json=body).json()["requires"] == ["image"]
