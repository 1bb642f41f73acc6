"""The connection to the store. All SQL elsewhere is written to run on SQLite and PostgreSQL alike."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from spamd.errors import TemporaryError
from spamd.store.files import as_owner, open_private

Row = tuple[Any, ...]


class Database:
    """One connection, for one thread at a time. Every failure is a SpamdError."""

    def __init__(self, state: str, durable: bool = True) -> None:
        self.name = os.path.join(state, "store.sqlite")
        if not os.path.exists(self.name):
            os.close(open_private(self.name))
        with self._errors(), as_owner(state):
            self._connection = sqlite3.connect(self.name, 30, isolation_level=None, check_same_thread=False)
            self._connection.execute("PRAGMA journal_mode = WAL")
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}")
            self._connection.execute("PRAGMA secure_delete = ON")
            self._connection.execute("SELECT 1 FROM sqlite_master")

    def query(self, sql: str, *values: object) -> list[Row]:
        with self._errors():
            return self._connection.execute(sql, values).fetchall()

    def execute(self, sql: str, *values: object) -> int:
        """The number of rows changed."""
        with self._errors():
            return self._connection.execute(sql, values).rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._errors():
            self._connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._connection.rollback()

    def scrub(self) -> None:
        """Leaves no copy of deleted rows in the write-ahead log."""
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise TemporaryError(f"{self.name}: {error}") from error
