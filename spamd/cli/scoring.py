"""What `scan` and `explain` share: a pipeline on up-to-date models."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from spamd.config.loading import load_settings
from spamd.errors import TemporaryError
from spamd.models.keeper import Keeper
from spamd.pipeline import Pipeline
from spamd.store.store import Store


@contextmanager
def open_pipeline(arguments: argparse.Namespace, words: int) -> Iterator[Pipeline]:
    settings = load_settings(arguments.config, arguments.state)
    with Store(settings) as store:
        try:
            store.refresh()
            Keeper(settings, store).tend()
        except TemporaryError as error:
            print(f"spamd-filter: using the models as they are: {error}", file=sys.stderr)
        yield Pipeline(settings, store, words=words)
