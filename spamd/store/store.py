"""Opens the store. Each table's module and connection is loaded on first use, for a quick start."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Self

from msgspec import Struct

from spamd.config.settings import Settings
from spamd.store.database import Database
from spamd.store.files import make_state_folder
from spamd.store.sqlite import Sqlite

if TYPE_CHECKING:
    from spamd.store.cursors import Cursors
    from spamd.store.facts import Facts
    from spamd.store.history import History
    from spamd.store.jobs import Jobs
    from spamd.store.ledger import Ledger
    from spamd.store.quarantine import Quarantine

_DAY = 86400


class Removed(Struct, frozen=True):
    lessons: int
    facts: int
    verdicts: int
    held: int


class Store:
    """For one thread at a time, and never across a fork. `durable=False` is for scratch states."""

    def __init__(self, settings: Settings, durable: bool = True) -> None:
        make_state_folder(settings.state)
        self._settings = settings
        self._durable = durable
        self._files: dict[str, Database] = {}
        self.database = self.part("ledger")
        self.name = self.database.name

    def part(self, part: str) -> Database:
        """The connection that has this one of `schema.PARTS`."""
        if part not in self._files:
            # A power cut may take the last moments of the history with it, and nothing else.
            synchronous = "OFF" if not self._durable else "NORMAL" if part == "history" else "FULL"
            self._files[part] = Sqlite(
                os.path.join(self._settings.state, f"{part}.sqlite"), [part], synchronous
            )
        return self._files[part]

    @cached_property
    def ledger(self) -> "Ledger":
        from spamd.store.ledger import Ledger

        return Ledger(self.part("ledger"))

    @cached_property
    def cursors(self) -> "Cursors":
        from spamd.store.cursors import Cursors

        return Cursors(self.part("ledger"))

    @cached_property
    def facts(self) -> "Facts":
        from spamd.store.facts import Facts

        return Facts(self.part("facts"), self.part("facts"))

    @cached_property
    def jobs(self) -> "Jobs":
        from spamd.store.jobs import Jobs

        return Jobs(self.part("facts"))

    @cached_property
    def history(self) -> "History":
        from spamd.store.history import History

        return History(self.part("history"))

    @cached_property
    def quarantine(self) -> "Quarantine":
        from spamd.store.quarantine import Quarantine

        return Quarantine(self.part("quarantine"))

    def refresh(self) -> None:
        """Brings this host's copy of the facts up to date. Under SQLite there is no copy."""

    def erase(self, user: str) -> Removed:
        """Everything kept about a user. If it is cut short, running it again finishes it."""
        self.cursors.erase(user)
        removed = Removed(
            self.ledger.erase(user),
            self.facts.erase(user),
            self.history.erase(user),
            self.quarantine.erase(user),
        )
        for database in self._files.values():
            database.scrub()
        return removed

    def expire(self, now: float) -> Removed:
        """Applies every retention period and the cap on each user's training."""
        retention = self._settings.retention
        return Removed(
            self.ledger.expire(now, retention.training_days, retention.training_per_user),
            self.facts.expire(now),
            self.history.expire(now - retention.history_days * _DAY),
            self.quarantine.expire(now - self._settings.quarantine.keep_days * _DAY),
        )

    def close(self) -> None:
        for database in self._files.values():
            database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
