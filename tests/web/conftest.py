import pytest

from tests.support.sink import Sink
from tests.web.site import Site


@pytest.fixture(scope="package")
def running_site(tmp_path_factory):
    with Sink() as sink, Site(tmp_path_factory.mktemp("web"), sink, workers=2) as site, site.store:
        yield site


@pytest.fixture
def site(running_site):
    """Shared between tests, which keep apart by each making up their own users."""
    running_site.sink.deliveries.clear()
    running_site.sink.refuse = lambda step, address: None
    return running_site
