import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def private_home(tmp_path_factory):
    """Keeps the tests away from the settings and the state of whoever runs them."""
    home = tmp_path_factory.mktemp("home")
    config = home / "spamd-filter" / "spamd-filter.yaml"
    config.parent.mkdir()
    config.touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(home))
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.delenv("SPAMD_FILTER_CONFIG", raising=False)
        yield
