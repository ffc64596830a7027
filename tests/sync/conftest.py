import pytest

from git_teleport import Teleport
from git_teleport.stores.directory import DirectoryStore
from tests.lines.conftest import machine  # noqa: F401 (a fixture)


@pytest.fixture
def two(machine):  # noqa: F811
    return machine("laptop"), machine("desktop")


def api(repo):
    return Teleport(repo.path, environ=repo.env)


def sync(repo, **options):
    """For each line, or stash's message: what was done, and the code of any error."""
    return {
        line.branch or line.title.rpartition(": ")[2]: " ".join(
            [*line.done, *([line.error.code] if line.error else ())]
        )
        for line in api(repo).sync(**options).lines
    }


def branch(repo, name, start="main", file=None):
    """Adds a commit to it, and comes back."""
    file = file or f"{name.replace('/', '-')}.txt"
    repo.sh(
        f"git switch -q {name} 2>&- || git switch -qc {name} {start};"
        f"echo {repo.path.name} >>{file}; git add {file}; git commit -qm '{name} {file}';"
        "git switch -q -"
    )


def shelf(repo):
    """All that is outside the work trees."""
    return repo.sh(
        "git for-each-ref --format='%(refname) %(objectname) %(upstream)' refs/heads refs/tags;"
        "git stash list --format='%H %gs'"
    )


def wipe(folder):
    """As `git push --mirror` does to a remote: with no word of it."""
    store = DirectoryStore(folder)
    store.delete_sessions([each.id for each in store.sessions()])
