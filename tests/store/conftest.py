import itertools

import pytest

from spamd.config.settings import Settings
from spamd.store.store import Store
from tests.support.postgresql import PrivatePostgresql


@pytest.fixture(scope="package")
def server():
    with PrivatePostgresql() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    """The `store` setting for a new, empty site."""
    return request.getfixturevalue("server").new_schema() if request.param == "postgresql" else None


@pytest.fixture
def open_store(tmp_path):
    """Under PostgreSQL each call is another host; under SQLite, another process of the one host."""
    opened, hosts = [], itertools.count()

    def open_store(url, state=None, **settings):
        state = state or tmp_path / (f"host{next(hosts)}" if url else "state")
        opened.append(Store(Settings(state=str(state), store=url, **settings), durable=False))
        return opened[-1]

    yield open_store
    for store in opened:
        store.close()


@pytest.fixture
def store(open_store, url):
    return open_store(url)


@pytest.fixture
def other(open_store, url):
    return open_store(url)
