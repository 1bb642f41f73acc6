"""Scores messages with the current models. It only reads, and never waits for a writer."""

from contextlib import suppress

import numpy as np
from msgspec import Struct

from spamd.classify.committee import Committee
from spamd.features.extract import Features, Zone
from spamd.models.corrections import Precedent, precedent
from spamd.models.ensemble import POINTS, opinion
from spamd.models.generation import Generation, current_folder, user_key
from spamd.models.mapped import DamagedModel
from spamd.models.reading import Reading, Readings
from spamd.records import Message, Opinion

Words = tuple[tuple[str, float], ...]


class Judgement(Struct, frozen=True):
    opinion: Opinion | None = None
    precedent: Precedent | None = None
    words: Words = ()


class Judge:
    def __init__(self, state: str) -> None:
        self._state = state
        self._generation: Generation | None = None
        self._committee: Committee | None = None
        self._fits = 0

    def judge(self, message: Message, features: Features, users: list[str], words: int) -> list[Judgement]:
        """One judgement for each user, with up to `words` deciding words."""
        generation = self._current()
        if generation is None:
            return [Judgement()] * len(users)
        readings = Readings(generation.site, features) if generation.ready else None
        tables = [generation.personal(user_key(user)) for user in users]
        site_words = _deciding_words(readings.site, features, words) if readings and len(users) > 1 else None
        judged: dict[int, Judgement] = {}  # the users who never trained share one
        for table in tables:
            if id(table) in judged:
                continue
            earlier = precedent(table, message, features) if table else None
            if readings is None:
                judged[id(table)] = Judgement(precedent=earlier)
                continue
            reading = readings.personal(table)
            deciding = _deciding_words(reading, features, words) if site_words is None else site_words
            judged[id(table)] = Judgement(opinion(reading, message, self._committee), earlier, deciding)
        return [judged[id(table)] for table in tables]

    def _current(self) -> Generation | None:
        if self._generation is None or self._generation.state.retired:
            with suppress(DamagedModel):  # until there are new models, the old ones serve
                self._generation = Generation(current_folder(self._state))
                self._committee, self._fits = None, 0
        generation = self._generation
        if generation and generation.state.fits != self._fits:
            self._fits = generation.state.fits
            try:
                with open(generation.path("ensemble"), "rb") as file:
                    self._committee = Committee.from_bytes(file.read())
            except (OSError, ValueError):
                generation.state.stale = True
        return generation


def _deciding_words(reading: Reading, features: Features, count: int) -> Words:
    if not count:
        return ()
    parts = reading.by_key[: features.ends[Zone.BODY]]
    strongest = np.argsort(parts if reading.margin < 0 else -parts)[:count].tolist()
    return tuple(
        [(features.word(index), POINTS * float(parts[index])) for index in strongest if parts[index]]
    )
