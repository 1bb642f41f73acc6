"""A user's latest corrections. They decide for near-copies, whatever the learned stages have made of them."""

from zlib import crc32

from msgspec import Struct

from spamd.classify.likeness import near_copies, sketch
from spamd.features.extract import Features
from spamd.models.table import CORRECTIONS, Table
from spamd.records import Evidence, Lesson, Message, Opinion
from spamd.verdict.scoring import total

_JUNKED_IN_A_ROW = 3  # one or two may be spam that came by way of a good list
_BEYOND = 1.0  # points past the threshold: enough to decide, too few to outrank what the models are sure of


class Precedent(Struct, frozen=True):
    name: str
    detail: str
    spam: bool
    same_sender: bool = True

    def as_evidence(
        self, opinion: Opinion | None, evidence: tuple[Evidence, ...], threshold: float
    ) -> Evidence:
        """Weighs just enough to carry the score over the threshold.

        It leaves standing what tells a forgery from its original: a sender's good name, which a junked
        phish lacked, and signs of deception, unless the rescued message had the same sender.
        """
        if self.spam:
            score = total(opinion, [item for item in evidence if item.weight > 0])
            return Evidence(self.name, max(threshold + _BEYOND - score, 0.0), self.detail)
        score = total(opinion, [item for item in evidence if self.same_sender and item.name != "DENY_LISTED"])
        return Evidence(self.name, min(threshold - 3 * _BEYOND - score, 0.0), self.detail)


def _sender(message: Message) -> int:
    name = message.header("list-id").rpartition("<")[2].lower() or message.author
    return crc32(name.encode()) + 1 if name else 0


def _copies(table: Table, features: Features) -> list[int]:
    found = near_copies(features.wording, table.sketches)
    return [slot for slot in range(CORRECTIONS) if found >> slot & 1] if found else []


def precedent(table: Table, message: Message, features: Features) -> Precedent | None:
    if not table.corrected:
        return None
    sender, corrections = _sender(message), table.corrections
    if copies := _copies(table, features):
        _, spam, their_sender, _ = max(corrections[copies].tolist())
        if spam:
            return Precedent("LIKE_JUNKED", "a near-copy of a message that was marked as spam", True)
        return Precedent(
            "LIKE_RESCUED", "a near-copy of a message that was marked as good", False, their_sender == sender
        )
    if sender and corrections["taste"].tolist().count(sender) >= _JUNKED_IN_A_ROW:
        return Precedent(
            "SENDER_JUNKED", "the last messages from this list or sender were marked as spam", True
        )
    return None


def note(table: Table, lesson: Lesson, features: Features, mistaken: bool, taste: bool) -> None:
    """Any label overrules earlier ones on its near-copies; only a mistake of ours is remembered.

    `taste` says that the site took the message for good mail.
    """
    sender, corrections = _sender(lesson.message), table.corrections
    if table.corrected:
        for slot in _copies(table, features):
            if corrections[slot]["spam"] != lesson.spam:
                mistaken = True
                _clear(table, slot)
        if not lesson.spam:
            corrections["taste"][corrections["taste"] == sender] = 0
    if mistaken or (taste and lesson.spam):
        _remember(table, lesson, features, sender, sender if taste and lesson.spam else 0)


def withdraw(table: Table, lesson: Lesson) -> None:
    for slot in (table.corrections["number"] == lesson.number).nonzero()[0]:
        _clear(table, slot)


def _clear(table: Table, slot: int) -> None:
    table.sketches[slot] = 0
    table.corrections[slot] = (0, 0, 0, 0)


def seconded(site: Table, lesson: Lesson, features: Features, user: int) -> bool:
    """Notes a dispute with the site's verdict, and says whether another user has disputed a near-copy."""
    disputes = site.corrections[_copies(site, features)].tolist()
    _remember(site, lesson, features, user, 0)
    return any(spam == lesson.spam and other != user for _, spam, other, _ in disputes)


def _remember(table: Table, lesson: Lesson, features: Features, sender: int, taste: int) -> None:
    slot = table.corrected % CORRECTIONS
    table.corrections[slot] = (lesson.number, lesson.spam, sender, taste)
    table.sketches[slot] = sketch(features.wording)
    table.corrected += 1
