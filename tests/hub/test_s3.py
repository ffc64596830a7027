"""What the S3 client puts on the wire, which servers other than Amazon's must understand."""

import base64
import hashlib
import io

import pytest

pytestmark = pytest.mark.service


def test_a_blob_has_an_md5_and_none_of_amazons_newer_checksums(s3, monkeypatch):
    from git_teleport.hub.storage.s3 import S3Blobs

    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    blobs, sent = S3Blobs(s3.new_bucket()), []
    blobs._s3.meta.events.register("before-send", lambda request, **_: sent.append(request.headers))
    blobs.put("name", io.BytesIO(b"content"))
    assert b"".join(blobs.read("name", 3)) == b"tent"
    assert sent[0]["Content-MD5"] == base64.b64encode(hashlib.md5(b"content").digest())
    assert not [name for headers in sent for name in headers if "checksum" in name.lower()]
