import pytest

from spamd.evaluation.replay import ScratchFilter
from tests.models.teaching import trained


@pytest.fixture
def empty():
    with ScratchFilter() as scratch:
        yield scratch


@pytest.fixture
def site():
    with trained() as scratch:
        yield scratch


@pytest.fixture(scope="module")
def shared_site():
    """For tests that teach it nothing."""
    with trained() as scratch:
        yield scratch
