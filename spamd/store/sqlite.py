"""The SQLite back end: one file, holding some of the store's parts."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from spamd.errors import SpamdError, TemporaryError
from spamd.store.database import Database, Row, storable
from spamd.store.files import as_owner, open_private
from spamd.store.schema import VERSION, migration, refuse_newer

_LOCK_SECONDS = 30


class Sqlite(Database):
    clock = "((julianday('now') - 2440587.5) * 86400)"

    def __init__(self, path: str, parts: Sequence[str], synchronous: str = "FULL") -> None:
        self.name = path
        try:
            if not os.path.exists(path):
                os.close(open_private(path))
        except OSError as error:
            raise TemporaryError(f"{path}: {error.strerror}") from None
        try:
            with as_owner(os.path.dirname(path)):
                self._connection = sqlite3.connect(
                    path, _LOCK_SECONDS, isolation_level=None, check_same_thread=False
                )
                try:
                    self._prepare(parts, synchronous)
                except BaseException:
                    self.close()
                    raise
        except (sqlite3.DatabaseError, OSError) as error:
            raise self._failure(error) from error

    def _prepare(self, parts: Sequence[str], synchronous: str) -> None:
        version = self._version()
        self._enter_wal_mode()
        self._connection.executescript(
            f"PRAGMA synchronous = {synchronous}; PRAGMA secure_delete = ON;"
            "PRAGMA journal_size_limit = 16777216; SELECT 1 FROM sqlite_master LIMIT 1"
        )
        if version < VERSION:
            with self.transaction():
                for statement in migration(self._version(), parts):
                    self.execute(statement)
                self.execute(f"PRAGMA user_version = {VERSION}")

    def _version(self) -> int:
        return refuse_newer(self.query("PRAGMA user_version")[0][0], self.name)

    def _enter_wal_mode(self) -> None:
        # When two processes switch a new file at once, SQLite fails one of them instead of letting it wait.
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def query(self, sql: str, *values: object) -> list[Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except UnicodeEncodeError:
            return self.query(sql, *storable(values))
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from error

    def execute(self, sql: str, *values: object) -> int:
        try:
            return self._connection.execute(sql, values).rowcount
        except UnicodeEncodeError:
            return self.execute(sql, *storable(values))
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from error

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        # Escaping is paid for only by the row that needs it: the failed row is the last one taken.
        remaining = iter(rows)
        while True:
            try:
                self._connection.executemany(sql, remaining)
                return
            except UnicodeEncodeError:
                self.execute(sql, *rows[len(rows) - remaining.__length_hint__() - 1])  # type: ignore[attr-defined]
            except sqlite3.DatabaseError as error:
                raise self._failure(error) from error

    def stream(self, sql: str) -> Iterator[list[Row]]:
        try:
            cursor = self._connection.execute(sql)
            while rows := cursor.fetchmany(20):
                yield rows
        except sqlite3.DatabaseError as error:
            raise self._failure(error) from error

    def scrub(self) -> None:
        if self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise TemporaryError(
                f"{self.name}: deleted rows are still being read, by a backup perhaps; try again"
            )

    def give_way(self) -> None:
        time.sleep(0.005)  # SQLite's writers poll for the lock; there is no queue

    def close(self) -> None:
        self._connection.close()

    def _begin(self, snapshot: bool) -> None:
        self.execute("BEGIN" if snapshot else "BEGIN IMMEDIATE")

    def _abandon(self) -> None:
        with suppress(sqlite3.DatabaseError):
            self._connection.rollback()

    def _failure(self, error: Exception) -> SpamdError:
        return TemporaryError(f"{self.name}: {error}")
