"""Opens the store: one connection, and the tables on it."""

from typing import Self

from spamd.config.settings import Settings
from spamd.store.database import Database
from spamd.store.files import make_state_folder
from spamd.store.ledger import Ledger
from spamd.store.schema import migrate


class Store:
    """For one thread at a time, and never across a fork. `durable=False` is for scratch states."""

    def __init__(self, settings: Settings, durable: bool = True) -> None:
        make_state_folder(settings.state)
        self.database = Database(settings.state, durable)
        migrate(self.database)
        self.ledger = Ledger(self.database)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
