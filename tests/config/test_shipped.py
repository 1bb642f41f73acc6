"""conf/spamd-filter.yaml and docs/configuration.md say what the code does."""

import re
from pathlib import Path

import msgspec
import pytest
import yaml

from spamd.config.loading import load_settings
from spamd.config.senders import Dns
from spamd.config.settings import Settings

ROOT = Path(__file__).parents[2]
SHIPPED = (ROOT / "conf" / "spamd-filter.yaml").read_text()
COMMENTED = re.compile(r"(?m)^( *)#(?=\w+: )")
HOST = Settings().authentication.name.removeprefix("spamd-filter.")
UNCOMMENTED = COMMENTED.sub(r"\1", SHIPPED).replace("HOSTNAME", HOST)


@pytest.mark.parametrize("text", [SHIPPED, UNCOMMENTED], ids=["as shipped", "with every setting uncommented"])
def test_it_changes_only_the_resolver(tmp_path, text):
    file = tmp_path / "spamd-filter.yaml"
    file.write_text(text)
    defaults = Settings(file=str(file), state=load_settings().state, dns=Dns(resolvers=("127.0.0.1",)))
    assert load_settings(str(file)) == defaults


def names(document):
    return {key: names(value) if isinstance(value, dict) else None for key, value in document.items()}


def test_it_names_every_setting():
    assert names(yaml.safe_load(UNCOMMENTED)) | {"file": None} == names(msgspec.to_builtins(Settings()))


def test_the_settings_in_the_manual_load(tmp_path):
    manual = (ROOT / "docs" / "configuration.md").read_text()
    file = tmp_path / "spamd-filter.yaml"
    file.write_text(re.search(r"(?s)```yaml\n(.*?)```", manual)[1])
    assert load_settings(str(file)).users["ann@example.com"].actions.tag == 7
