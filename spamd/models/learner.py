"""Learns and unlearns one lesson at a time, in place. The caller sees to it that there is one writer."""

import os
import struct
from random import Random

import numpy as np

from spamd.classify import svm
from spamd.classify.rows import HAM, SPAM, WEIGHT, Keys, Values, gather
from spamd.features.extract import Features, Zone, extract
from spamd.features.tokens import MAX_KEYS
from spamd.models import corrections
from spamd.models.ensemble import UNSURE, inputs
from spamd.models.generation import Generation, user_key
from spamd.models.journal import VIOLATORS, Journal
from spamd.models.mapped import DamagedModel
from spamd.models.reading import Readings
from spamd.models.table import Table
from spamd.records import Lesson
from spamd.store.files import open_private
from spamd.verdict.deception import deception

SITE_SHARE = 0.6  # of each SVM step; the rest goes to the user's own weights
_FIRM = 0.7  # a site margin beyond this is a firm view
_CONTRARY = 0.3  # the labels of a user who goes against this share of firm views stay personal

_RECEIPT = struct.Struct(
    "<f??xx"
)  # a lesson's coefficient, whether it was applied, whether the site shares it
_ONES = np.ones(MAX_KEYS, np.float32)


def features_of(lesson: Lesson) -> Features:
    return extract(lesson.message, [*lesson.evidence, *(item.name for item in deception(lesson.message))])


class Learner:
    def __init__(self, generation: Generation, create: bool = False) -> None:
        self.generation = generation
        try:
            self.journal = Journal(generation.path("journal"), create)
            flags = os.O_RDWR | (os.O_CREAT if create else 0)
            self._receipts = open(open_private(generation.path("lessons"), flags), "r+b", 0)  # noqa: SIM115
        except FileNotFoundError as error:
            raise DamagedModel(error.filename) from None

    def learn(self, lesson: Lesson, trusted: bool = True) -> None:
        features, key = features_of(lesson), user_key(lesson.user)
        site, own = self._tables(key, len(features.keys))
        readings = Readings(site, features)
        reading = readings.personal(own)
        sign, ready = 1.0 if lesson.spam else -1.0, self.generation.ready
        firm = ready and abs(readings.site.margin) > _FIRM
        disputed = firm and sign * readings.site.margin < 0
        own.judged += firm
        own.disputed += disputed
        alone = site.ham + site.spam <= own.ham + own.spam
        shared = alone or (trusted and not disputed and own.disputed <= _CONTRARY * own.judged + 3)
        if ready and (shared or disputed):
            self.journal.note_trial(
                lesson.spam, lesson.number, reading.margin, inputs(reading, lesson.message)
            )
        mistaken = sign * (reading.margin - UNSURE[lesson.spam]) < 0 if ready else lesson.spam
        corrections.note(own, lesson, features, mistaken, taste=ready and readings.site.margin < 0)
        self._write_receipt(lesson.number, 0.0, shared)
        for table in (site, own) if shared else (own,):
            _count(table, features, lesson.spam, 1)
        if sign * reading.margin < svm.VIOLATION:
            slot = self._note_violator((lesson.number, key, sign, reading.bayes, 0.0, shared), features)
            self._step(slot)
            chance = Random(self.journal.violations)
            for _ in range(svm.REVISITS):
                self._step(chance.randrange(min(self.journal.violations, VIOLATORS)))

    def unlearn(self, lesson: Lesson) -> None:
        """Naive Bayes exactly; the SVM by the lesson's own coefficient, which leaves the others' as they are."""
        receipt = os.pread(self._receipts.fileno(), _RECEIPT.size, lesson.number * _RECEIPT.size)
        coefficient, applied, shared = _RECEIPT.unpack(receipt.ljust(_RECEIPT.size, b"\0"))
        if not applied:
            return
        features = features_of(lesson)
        site, own = self._tables(user_key(lesson.user), len(features.keys))
        os.pwrite(self._receipts.fileno(), bytes(_RECEIPT.size), lesson.number * _RECEIPT.size)
        violators = self.journal.violators
        for slot in (violators["number"] == lesson.number).nonzero()[0]:
            coefficient = violators["coefficient"][slot]
            violators["number"][slot] = 0
        for table in (site, own) if shared else (own,):
            _count(table, features, lesson.spam, -1)
        values, _ = svm.vector(features.ends)
        _push(site, own, features.keys, values, -coefficient if lesson.spam else coefficient, shared)
        corrections.withdraw(own, lesson)
        self.journal.withdraw_trial(lesson.number)

    def _tables(self, key: bytes, room: int) -> tuple[Table, Table]:
        own = self.generation.personal(key)
        if own is None:
            own = Table.create(self.generation.personal_path(key))
            self.generation.state.users += 1
        return self.generation.site.with_room(room), own.with_room(room)

    def _note_violator(
        self, violator: tuple[int, bytes, float, float, float, bool], features: Features
    ) -> int:
        journal = self.journal
        slot = journal.violations % VIOLATORS
        number, _, _, _, coefficient, shared = journal.violators[slot].item()
        if number:
            self._write_receipt(number, coefficient, shared)
        journal.violators[slot] = violator
        journal.ends[slot] = features.ends
        journal.keys[slot, : len(features.keys)] = features.keys
        journal.violations += 1
        return slot

    def _step(self, slot: int) -> None:
        number, key, sign, offset, coefficient, shared = self.journal.violators[slot].item()
        if not number:
            return
        ends = self.journal.ends[slot]
        keys = self.journal.keys[slot, : ends[-1]]
        site, own = self._tables(key, len(keys))
        values, square = svm.vector(ends)
        by_zone, by_key = np.zeros(len(Zone)), np.zeros(len(keys), np.float32)
        margin = offset + sum(
            svm.margin(gather(table.rows, keys), values, ends, by_zone, by_key) for table in (site, own)
        )
        if change := svm.step(coefficient, sign * margin, square):
            _push(site, own, keys, values, sign * change, shared)
            self.journal.violators["coefficient"][slot] = coefficient + change

    def _write_receipt(self, number: int, coefficient: float, shared: bool) -> None:
        os.pwrite(self._receipts.fileno(), _RECEIPT.pack(coefficient, True, shared), number * _RECEIPT.size)


def _count(table: Table, features: Features, spam: bool, change: int) -> None:
    table.add(features.keys[: features.ends[Zone.GRAMS - 1]], SPAM if spam else HAM, _ONES, float(change))
    if spam:
        table.spam += change
    else:
        table.ham += change


def _push(site: Table, own: Table, keys: Keys, values: Values, amount: float, shared: bool) -> None:
    if shared:
        site.add(keys, WEIGHT, values, SITE_SHARE * amount)
    own.add(keys, WEIGHT, values, (1 - SITE_SHARE) * amount if shared else amount)
