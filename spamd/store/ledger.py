"""The ledger: every label that a user gave, with an excerpt of the message. The models derive from it.

Each change takes the next number from one counter, inside its transaction, so changes commit in the
order of their numbers and a follower that has seen number N has missed nothing below it. A label
that is taken back keeps its row for a while, as followers need the excerpt to unlearn it.
"""

import time
from collections.abc import Iterator, Sequence

import msgspec
import zstandard
from msgspec import Struct

from spamd.records import Lesson, Message, Outcome
from spamd.store.database import Database, Row

_COLUMNS = "number, mailbox, identity, spam, source, learned_at, evidence, excerpt, retracted"
_PAGE = 200


class Label(Struct, frozen=True):
    """A user's word on one message. `spam` None takes an earlier word back."""

    identity: bytes
    message: Message
    spam: bool | None
    source: str
    evidence: tuple[str, ...] = ()


class Marks(Struct, frozen=True):
    store: int  # tells this ledger from any other
    head: int  # the number of the latest change
    purged: int  # a follower that has not reached this change can no longer catch up, and must start anew


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._decompressor = zstandard.ZstdDecompressor()
        self._decoder = msgspec.msgpack.Decoder(Message)

    def record(self, user: str, labels: Sequence[Label]) -> list[Outcome]:
        """All of them, durably, or none."""
        outcomes = []
        with self._database.transaction():
            head = self._lock_head()
            for label in labels:
                outcome, head = self._record(user, label, head)
                outcomes.append(outcome)
            self._set("head", head)
        return outcomes

    def _record(self, user: str, label: Label, head: int) -> tuple[Outcome, int]:
        earlier = self._database.query(
            "SELECT number, spam FROM ledger WHERE mailbox = ? AND identity = ? AND retracted IS NULL",
            *(user, label.identity),
        )
        if (bool(earlier[0][1]) if earlier else None) == label.spam:
            return Outcome.UNCHANGED, head
        if earlier:
            head += 1
            self._database.execute("UPDATE ledger SET retracted = ? WHERE number = ?", head, earlier[0][0])
        if label.spam is None:
            return Outcome.FORGOTTEN, head
        self._database.execute(
            f"INSERT INTO ledger ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)",
            *(head + 1, user, label.identity, int(label.spam), label.source, int(time.time())),
            " ".join(label.evidence),
            self._compressor.compress(msgspec.msgpack.encode(label.message)),
        )
        return Outcome.RELABELLED if earlier else Outcome.LEARNED, head + 1

    def marks(self) -> Marks:
        counters = dict(self._database.query("SELECT name, value FROM counters"))
        return Marks(counters["store"], counters["head"], counters["purged"])

    def changes(self, after: int, through: int) -> list[Lesson]:
        """The lessons that were added or taken back by the changes in this range."""
        rows = self._database.query(
            f"SELECT {_COLUMNS} FROM ledger WHERE number > ? AND number <= ? UNION ALL "
            f"SELECT {_COLUMNS} FROM ledger WHERE retracted > ? AND retracted <= ? AND number <= ?",
            *(after, through, after, through, after),
        )
        return [self._lesson(row) for row in rows]

    def standing(self, through: int) -> Iterator[tuple[int, str, bool]]:
        """(number, user, spam) of each lesson that stood after that change, oldest first."""
        after = 0
        while rows := self._database.query(
            "SELECT number, mailbox, spam FROM ledger WHERE number > ? AND number <= ?"
            " AND (retracted IS NULL OR retracted > ?) ORDER BY number LIMIT 10000",
            *(after, through, through),
        ):
            yield from ((number, user, bool(spam)) for number, user, spam in rows)
            after = rows[-1][0]

    def lessons(self, numbers: Sequence[int]) -> Iterator[Lesson]:
        """In the order asked for, leaving out those that no longer exist."""
        for start in range(0, len(numbers), _PAGE):
            page = numbers[start : start + _PAGE]
            sql = f"SELECT {_COLUMNS} FROM ledger WHERE number IN ({', '.join('?' * len(page))})"
            rows = {row[0]: row for row in self._database.query(sql, *page)}
            yield from (self._lesson(rows[number]) for number in page if number in rows)

    def _lesson(self, row: Row) -> Lesson:
        number, user, identity, spam, source, learned_at, evidence, excerpt, retracted = row
        message = self._decoder.decode(self._decompressor.decompress(excerpt))
        return Lesson(
            number,
            user,
            identity,
            bool(spam),
            source,
            learned_at,
            tuple(evidence.split()),
            message,
            retracted,
        )

    def _lock_head(self) -> int:
        head: int = self._database.query(
            "UPDATE counters SET value = value WHERE name = 'head' RETURNING value"
        )[0][0]
        return head

    def _set(self, counter: str, value: int) -> None:
        self._database.execute("UPDATE counters SET value = ? WHERE name = ?", value, counter)
