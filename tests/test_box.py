"""The guards of tests/support/box.sh, on which the safety of the other boxed tests rests."""

import os
import socket
import tarfile

import pytest

from tests.support.box import BOX, BUSYBOX_IMAGE, TOOLS_IMAGE, image_archive

pytestmark = pytest.mark.box


def test_the_machine_is_out_of_reach():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    for path in ("/", "/proc/sys", "/sys", __file__):
        assert os.statvfs(path).f_flag & os.ST_RDONLY
    assert not os.statvfs(BOX).f_flag & os.ST_RDONLY


@pytest.mark.parametrize("image", [BUSYBOX_IMAGE, TOOLS_IMAGE])
def test_only_one_image_has_git_and_python(image):
    with (
        tarfile.open(image_archive(image)) as archive,
        tarfile.open(fileobj=archive.extractfile("layer.tar")) as layer,
    ):
        names = set(layer.getnames())
    assert "./bin/sh" in names
    assert ({"./usr/bin/git", "./usr/bin/python3"} <= names) == (image == TOOLS_IMAGE)
