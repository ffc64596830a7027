"""Edits to, and copies of, files that were committed with a credential's name or a secret."""

import pytest

from tests.secrets.samples import OTHER_TOKEN, PASSWORD, PRIVATE_KEY, TOKEN


@pytest.fixture(autouse=True)
def published(laptop, desktop):
    laptop.write(".env", "APP_ENV=dev\nAPP_SECRET=67d829bf61dc\n")
    laptop.write("test.key", PRIVATE_KEY)
    laptop.write("fixture", f"{TOKEN}\n")
    laptop.write("wide", TOKEN.replace("p", "s", 1).encode("utf-16"))
    laptop.sh("git add -A; git commit -qm fixtures; git push -q")
    desktop.git("pull", "-q")


def staying(repo):
    return [each["path"] for each in repo.json("teleport", "send")["left_behind"]]


def test_a_harmless_edit_goes_there_and_back(laptop, desktop):
    laptop.sh("echo FEATURE=1 >>.env; git add .env; echo DEBUG=true >>.env")
    assert staying(laptop) == []
    desktop.teleport("resume")
    assert desktop.state() == laptop.state()
    desktop.sh("sed -i.bak /DEBUG/d .env; rm .env.bak; echo PORT=80 >>.env")
    desktop.teleport("send")
    laptop.teleport("resume")
    assert laptop.state() == desktop.state()


def test_an_arriving_edit_does_not_overwrite_one_made_here(laptop, desktop):
    laptop.sh("echo FEATURE=1 >>.env")
    desktop.sh("echo MINE=1 >>.env")
    laptop.teleport("send")
    assert desktop.teleport("resume", check=False).returncode
    assert "MINE" in desktop.read(".env")


@pytest.mark.parametrize(
    "edit",
    [
        f"echo DB_PASSWORD={PASSWORD} >>.env",
        f"echo APP_SECRET={PASSWORD} >.env",
        f"echo A={PASSWORD} >>.env; git add .env; echo A=1 >.env",
    ],
)
def test_a_new_secret_keeps_the_file_behind(laptop, desktop, edit):
    laptop.sh(edit)
    assert staying(laptop) == [".env"]
    desktop.teleport("resume")
    assert desktop.git("status", "--short") == ""


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--stash",)])
def test_a_secret_that_stayed_survives_a_harmless_edit_coming_back(laptop, desktop, options):
    laptop.sh(f"echo DB_PASSWORD={PASSWORD} >>.env; echo edit >a")
    laptop.teleport("send")
    desktop.teleport("resume")
    desktop.sh("echo FEATURE=1 >>.env")
    desktop.teleport("send")
    laptop.teleport("resume", *options, check=False)
    assert PASSWORD in laptop.read(".env") + laptop.sh("git stash show -p || :")


def test_a_new_file_stays_however_harmless(laptop):
    laptop.sh("echo A=1 >.env.local; touch .npmrc; cp a id_rsa")
    assert staying(laptop) == [".env.local", ".npmrc", "id_rsa"]


def test_copies_of_fixtures_travel_until_they_gain_a_secret(laptop):
    laptop.sh("cp test.key d/new.key; cp wide d/; (echo edited; cat fixture test.key) >d/similar")
    assert staying(laptop) == []
    laptop.sh(f"echo {OTHER_TOKEN} >>d/similar")
    assert laptop.error("teleport", "send")["details"] == ["d/similar:7: a GitHub token"]
