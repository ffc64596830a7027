"""git teleport key"""

import stat

import keyring
import pytest

from git_teleport.errors import Failure, Refusal
from git_teleport.stores.encryption import key_storage
from git_teleport.stores.encryption.key import Key
from tests.support.repos import Repo


@pytest.fixture
def here(tmp_path):
    return Repo(tmp_path)


def test_a_key_moves_as_one_line_and_is_never_replaced_unasked(here, tmp_path):
    made = here.teleport("key", "create", "--file", "first").stdout
    assert stat.S_IMODE((tmp_path / "first").stat().st_mode) == 0o600
    assert "AGE-SECRET" not in made
    line = here.teleport("key", "export", env={"GIT_TELEPORT_KEY_FILE": "first"}).stdout
    assert line == here.read("first")

    here.git("config", "--global", "teleport.keyFile", "~/second")
    for _ in range(2):
        here.teleport("key", "import", input=line)
    assert Key.parse(line).fingerprint in here.teleport("key", "show").stdout
    refused = here.teleport("key", "create", check=False)
    assert (refused.returncode, here.read("home/second")) == (1, line)
    assert "--force" in refused.stderr
    here.teleport("key", "create", "--force")
    assert here.read("home/second") != line


def test_a_machine_without_a_keyring_is_told_of_files(here):
    failed = here.teleport("key", "create", check=False)
    assert failed.returncode == 128
    assert "this machine has none" in failed.stderr
    assert "--file PATH" in failed.stderr


def test_a_missing_key_is_said_plainly(tmp_path):
    with pytest.raises(Failure, match="there is no encryption key in"):
        key_storage.load_key(tmp_path / "absent")


def test_a_file_that_is_no_key_is_not_overwritten(tmp_path):
    (tmp_path / "notes").write_text("precious")
    with pytest.raises(Failure, match="does not hold a key"):
        key_storage.save_key(Key.generate(), tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "precious"


def test_the_keyring_holds_the_key_by_default(monkeypatch):
    held = {}
    monkeypatch.setattr(keyring.get_keyring(), "get_password", lambda *name: held.get(name))
    monkeypatch.setattr(
        keyring.get_keyring(), "set_password", lambda *args: held.update({args[:2]: args[2]})
    )
    key = Key.generate()
    key_storage.save_key(key, None)
    with pytest.raises(Refusal):
        key_storage.save_key(Key.generate(), None)
    assert held == {("git-teleport", "encryption-key"): key.line}
    assert key_storage.load_key(None).line == key.line


def test_a_keyring_that_keeps_nothing_is_noticed(here):
    null = {"PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring"}
    assert "does not keep" in here.teleport("key", "create", env=null, check=False).stderr


@pytest.mark.parametrize("form", ["{}", "\ufeff{}\r\n", "# created: today\n\n  {} \n\n"])
def test_a_key_is_read_as_people_save_it(form):
    key = Key.generate()
    for line in (key.line, key.line.lower()):
        assert (
            key_storage.parse_key(form.format(line).encode(), "it").fingerprint == key.fingerprint
        )


def test_a_bad_key_is_explained_and_never_quoted():
    key = Key.generate()
    for content, reason in [
        (b"", "empty"),
        (key.line[:-1].encode(), "cut short"),
        (str(key.recipient).encode(), "does not start with"),
        (f"{key.line}\n{Key.generate().line}".encode(), "more than one line"),
        (key.line.encode("utf-16"), "not UTF-8"),
    ]:
        with pytest.raises(Failure, match=reason) as raised:
            key_storage.parse_key(content, "it")
        assert key.line[20:40] not in repr(vars(raised.value))
