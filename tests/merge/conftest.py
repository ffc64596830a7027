import pytest

from git_teleport.repo.checkout import Checkout
from git_teleport.repo.engine import open_objects


@pytest.fixture
def objects(repo):
    with open_objects(Checkout.at(repo.path)) as opened:
        yield opened
