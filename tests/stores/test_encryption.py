"""The encrypted layer, against a store that is curious and dishonest."""

import base64
import errno
import json
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pyrage
import pytest

from git_teleport import shapes
from git_teleport.errors import Failure
from git_teleport.model.session import timestamp
from git_teleport.repo.config import Config
from git_teleport.stores.choose import open_store as open_chosen
from git_teleport.stores.directory import DirectoryStore
from git_teleport.stores.encryption import ciphertext
from git_teleport.stores.encryption.key import Key
from git_teleport.stores.encryption.store import EncryptedStore
from tests.stores.contract import StoreContract, content_of, event, file_with, publish
from tests.support.hub import hub  # noqa: F401
from tests.support.keys import key  # noqa: F401
from tests.support.repos import Repo

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def plain(tmp_path):
    return DirectoryStore(tmp_path / "store")


@pytest.fixture
def open_store(plain, key):  # noqa: F811
    return lambda: EncryptedStore(DirectoryStore(plain.root), key)


@pytest.fixture
def store(open_store):
    return open_store()


def change_envelope(plain, session, **fields):
    changed = plain.session(session.id)._replace(**fields)
    (plain.root / "sessions" / f"{session.id}.json").write_bytes(shapes.dumps(changed))


def replace_events(plain, session, events):
    shutil.rmtree(plain.root / "events" / session.id)
    plain.append_events(session.id, events)


def under_the_same_tag(file_id, other):
    return file_id.replace(ciphertext.stored_id(file_id)[5:], other.id[5:])


class TestOverADirectory(StoreContract):
    @pytest.fixture
    def damage(self, plain):
        sealed = {"sealed": {"version": "none"}}
        return lambda name: change_envelope(plain, plain.session(name), metadata=sealed)


@pytest.mark.slow
class TestOverAHub(StoreContract):
    @pytest.fixture
    def open_store(self, hub, key):  # noqa: F811
        user = hub.user()
        return lambda: EncryptedStore(user.store(), key)

    @pytest.fixture
    def damage(self, hub):  # noqa: F811
        return hub.overwrite_record


def test_the_store_learns_nothing(store, plain, tmp_path):
    session = publish(
        store,
        file_with(tmp_path, b"private content"),
        title="private title",
        environment_id="private environment",
        repository_keys=("private key",),
        events=[{"type": "event", "data": {"type": "private event"}}],
    )
    with store.draft(session.id) as draft:
        draft.amend(status="private status", metadata={"private section": {}})
    stored = [path for path in plain.root.rglob("*") if path.is_file()]
    assert b"private" not in b"".join(path.read_bytes() for path in stored)
    assert "private" not in " ".join(str(path.relative_to(plain.root)) for path in stored)


@pytest.mark.service
@pytest.mark.skipif(not shutil.which("age"), reason="needs age")
def test_stock_age_opens_a_file(store, plain, tmp_path):
    path = (
        plain.root / "files" / ciphertext.stored_id(store.upload(file_with(tmp_path, b"seed")).id)
    )
    command = ["age", "--decrypt", "-i", tmp_path / f"key-{store.key.fingerprint}", path]
    assert subprocess.check_output(command) == b"seed"


def test_knowing_the_recipient_forges_nothing(store, plain, tmp_path):
    session = publish(store, file_with(tmp_path, b"seed"))
    sealed = plain.session(session.id).metadata["sealed"]
    record = pyrage.encrypt(shapes.dumps(session._replace(title="forged")), [store.key.recipient])
    content = base64.b64encode(base64.b64decode(sealed["content"])[:32] + record).decode()
    change_envelope(plain, session, metadata={"sealed": sealed | {"content": content}})
    with pytest.raises(Failure, match="forged"):
        store.session(session.id)
    assert list(store.sessions()) == []

    forged = plain.upload(file_with(tmp_path, pyrage.encrypt(b"evil", [store.key.recipient])))
    with pytest.raises(Failure, match="altered"):
        next(store.read_file(under_the_same_tag(session.file_ids[0], forged)))


def test_any_change_to_a_file_is_refused_before_a_byte_is_given(store, plain, tmp_path):
    chance = random.Random(1)
    file_id = store.upload(file_with(tmp_path, chance.randbytes(140_000))).id
    stored = content_of(plain, ciphertext.stored_id(file_id))
    for at in [*range(0, 220, 20), *chance.sample(range(len(stored)), 8)]:
        flipped = stored[:at] + bytes([stored[at] ^ 1]) + stored[at + 1 :]
        for changed in (flipped, stored[:at], stored + bytes(at + 1)):
            with pytest.raises(Failure, match="altered"):
                next(ciphertext.decrypt(store.key, file_id, [changed]))


def test_any_change_to_a_record_is_refused():
    chance, secret = random.Random(2), Key.generate()
    for _ in range(100):
        content = chance.randbytes(chance.randrange(300))
        sealed = secret.seal("here", content)
        assert secret.unseal("here", sealed) == content
        raw = bytearray(base64.b64decode(sealed))
        raw[chance.randrange(len(raw))] ^= 1 << chance.randrange(8)
        for place, text in [("here", base64.b64encode(raw).decode()), ("there", sealed)]:
            with pytest.raises(ValueError, match="HMAC"):
                secret.unseal(place, text)


def test_an_old_session_cannot_pass_for_a_new_one(store, plain):
    old, new = publish(store), publish(store)
    change_envelope(plain, new, metadata=plain.session(old.id).metadata, created_at=old.created_at)
    change_envelope(plain, old, created_at=timestamp())
    for session in (old, new):
        with pytest.raises(Failure, match="forged"):
            store.session(session.id)


@pytest.mark.parametrize("order", [[1, 0, 2], [0, 2], [1, 2], [0, 1, 1], [0, 1, 2, 0], [0, 3]])
def test_events_cannot_be_dropped_moved_or_repeated(store, open_store, plain, order):
    session, other = publish(store, events=[event(0)]), publish(store, events=[event(0)] * 2)
    for number in (1, 2):
        open_store().append_events(session.id, [event(number)])
    sealed = [*plain.events(session.id), *plain.events(other.id, after=1)]
    replace_events(plain, session, [sealed[number] for number in order])
    with pytest.raises(Failure, match="forged"):
        list(open_store().events(session.id))


def test_what_this_key_cannot_open_is_named_and_not_listed(store, plain):
    other = Key.generate()
    theirs, bare, newer = publish(EncryptedStore(plain, other)), publish(plain), publish(store)
    change_envelope(plain, newer, metadata={"sealed": {"version": 2}})
    assert list(store.sessions()) == []
    assert store.keys_in_use() == {other.fingerprint}
    for session, message in [
        (theirs, f"with the key {other.fingerprint}"),
        (bare, "not encrypted"),
        (newer, "format"),
    ]:
        with pytest.raises(Failure, match=message):
            store.session(session.id)


def test_other_faults_are_not_mistaken_for_tampering(store, tmp_path, monkeypatch):
    file_id = store.upload(file_with(tmp_path, b"seed")).id

    def interrupt(*_):
        raise KeyboardInterrupt

    def fill_up(*_):
        raise OSError(errno.ENOSPC, "full")

    with pytest.raises(KeyboardInterrupt):
        next(store.read_file(file_id, interrupt))
    monkeypatch.setattr(tempfile.SpooledTemporaryFile, "write", fill_up)
    with pytest.raises(OSError, match="full"):
        content_of(store, file_id)


@pytest.mark.parametrize("kind", ["directory", "remote"])
def test_the_first_format_still_opens(kind, tmp_path, monkeypatch):
    """Never regenerate this fixture: add another."""
    fixture = json.loads((FORMATS / "encrypted-1.json").read_text())
    (tmp_path / "key").write_text(f"AGE-SECRET-KEY-{fixture['key']}")
    monkeypatch.setenv("GIT_TELEPORT_KEY_FILE", str(tmp_path / "key"))
    stored = fixture[kind]
    place = Repo.init(tmp_path / "place", "--bare")
    for name, content in stored["files"].items():
        place.write(name, base64.b64decode(content))
    location = f"remote:{place.path}" if kind == "remote" else str(place.path)
    store = open_chosen(location, Config(b"teleport.encrypt\ntrue\0"))
    [session] = store.sessions(["root:1"])
    assert (session.id, session.title, session.status) == ("k3f9x2qa", "naïve", "completed")
    assert content_of(store, session.file_ids[0]) == b"the seed"
    assert list(store.events(session.id)) == [event(0), event(1)]
