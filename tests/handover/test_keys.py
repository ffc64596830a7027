"""Public keys as people hand them over, and private keys where people keep them."""

import subprocess

import pytest

from git_teleport import Failure, notices
from git_teleport.stores.encryption.key import Key
from git_teleport.stores.encryption.recipients import recipients_named
from tests.integration.terminal import terminal


def test_lists_of_keys_are_read_as_they_are_saved(bob, tmp_path):
    first, second = (bob.ssh_key(name).read_text().strip() for name in ("one", "two"))
    other = bob.ssh_key("nist", "-t", "ecdsa").read_text().strip()
    age = str(Key.generate().recipient)
    text = (
        f"# the team, with no PRIVATE KEY\n\n{other}\n"
        f'command="echo \\"{second}\\" x",no-pty\t{first} and Zoë\n'
        f"cert-authority {second}\nage1yubikey1qwerty\n  {age}  # Carol\n{first}"
    )
    for encoding, end in (
        ("utf-8", "\n"),
        ("utf-8-sig", "\r\n"),
        ("utf-16", "\r\n"),
        ("latin-1", "\r"),
    ):
        (tmp_path / "keys").write_bytes(text.replace("\n", end).encode(encoding))
        told = []
        with notices.listening(told.append):
            found = recipients_named(["keys", age.upper()])
        assert [each.line for each in found] == [age, first.removesuffix(" one")]
        assert len(told) == 3
    assert found[1].label.split()[-1].strip("()") in bob.sh("ssh-keygen -lf ~/.ssh/one.pub")
    [exported] = recipients_named([bob.sh("ssh-keygen -ef ~/.ssh/two.pub")])
    assert exported.line == second.removesuffix(" two")

    for bad in (other, first[:40], f"{first}\n{age[:-1]}", "", "missing", ".", "<html>\nNot found"):
        with pytest.raises(Failure) as raised:
            recipients_named([bad])
        assert raised.value.code == "bad_key"


def test_a_private_key_is_refused_and_never_shown(alice, bob):
    private, secret = bob.ssh_key().with_suffix(""), Key.generate()
    bob.write("age", f"# public key: {secret.recipient}\n{secret.line}\n")
    body = private.read_text().split("\n")[1:-2]
    for given in (private, private.read_text(), bob.path / "age", secret.line.lower(), *body[::3]):
        result = alice.teleport("send", f"--for={given}", check=False)
        said = (result.stdout + result.stderr).upper()
        assert result.returncode
        assert not any(part.upper() in said for part in (*body, secret.line))
    assert "teleport" not in alice.git("ls-remote", "origin")


def test_private_keys_are_found_or_named(alice, bob, person, tmp_path):
    store, spare, age = tmp_path / "store", Key.generate(), Key.generate()
    (bob.home / ".config/sops/age").mkdir(parents=True)
    (bob.home / ".config/sops/age/keys.txt").write_text(f"{spare.line}\r\n{age.line}\r\n")
    elsewhere = bob.ssh_key("moved")
    elsewhere.with_suffix("").rename(tmp_path / "moved")
    bob.ssh_key("unrelated", passphrase="never asked for")
    old = bob.ssh_key("work_rsa", "-t", "rsa", "-b", "2048", "-m", "PEM", passphrase="sesame")
    asked = []

    def passphrase(path, is_again):
        asked.append(path.name)
        return "sesame" if is_again else "wrong"

    def take(key, **options):
        sent = alice.using(store).send(recipients=key)
        return bob.using(store).resume(sent.id, dry_run=True, **options)

    assert str(spare.recipient) in [each.key for each in bob.using().public_keys()]
    assert take(str(age.recipient), passphrase=passphrase).changed
    assert take(old, passphrase=passphrase).changed
    with pytest.raises(Failure, match="none of the keys"):
        take(elsewhere, passphrase=passphrase)
    assert asked == ["work_rsa"] * 2
    assert take(elsewhere, identities=tmp_path / "moved").changed
    (bob.home / ".ssh/config").write_text(f'Host forge\n  IdentityFile "{tmp_path}/moved"\n')
    assert take(elsewhere).changed

    keyless = person("keyless")
    sent = alice.using(store).send(recipients=keyless.teleport("key", "public").stdout)
    assert keyless.using(store).resume(sent.id).changed


def test_a_passphrase_is_asked_for_at_a_terminal(alice, bob):
    public = bob.ssh_key(passphrase="open sesame")
    sent = alice.using().send(recipients=public)
    public.unlink()
    unattended = subprocess.run(
        sent.command, cwd=bob.path, env=bob.env, capture_output=True, start_new_session=True
    )
    assert b"run this at a terminal" in unattended.stderr
    with terminal(bob, "env", "GIT_TERMINAL_PROMPT=1", *sent.command) as session:
        session.expect("Passphrase for")
        session.type("wrong\n")
        session.expect("try again")
        session.type("open sesame\n")
        session.expect("Send work back")
    assert "sesame" not in session.seen
    assert bob.state() == alice.state()
