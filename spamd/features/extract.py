"""A Message as hashed features in zones, and a dense profile."""

from collections.abc import Iterable
from enum import IntEnum
from unicodedata import normalize

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from spamd.features.letters import CHARACTERS
from spamd.features.tokens import FIELDS, GRAMS, MAX_KEYS, WORDS, hash_zones
from spamd.records import Message

GRAM_START, GRAM_END = 1000, 500  # characters from each end of the text; its middle adds nothing
MAX_FIELD = 300


class Zone(IntEnum):
    """In the order of their keys. Naive Bayes reads the zones before GRAMS."""

    SUBJECT = 0
    BODY = 1
    HEADERS = 2
    LINKS = 3
    MARKUP = 4
    GRAMS = 5


_MODES = (WORDS, WORDS, FIELDS, FIELDS, FIELDS, GRAMS)


class Features(Struct, frozen=True):
    keys: NDArray[np.uint32]  # distinct, zone by zone
    ends: NDArray[np.int32]  # where each zone's keys stop
    text: str
    spans: NDArray[np.uint32]  # the place in `text` of each key of the subject and body

    def word(self, index: int) -> str:
        start, stop = self.spans[index].tolist()
        return self.text[start:stop]


def extract(message: Message, evidence: Iterable[str]) -> Features:
    subject, body, rest = _plain(message.subject), _plain(message.text), _plain(message.rest)
    headers = [f"{name}:{value[:MAX_FIELD]}\n" for name, value in message.headers]
    if relay := message.relay:
        headers.append(f"relay:{relay.address} {relay.name} {relay.helo}\n")
    links = [f"link:{host}\n" for host in _hosts([link.target for link in message.links])]
    links += [f"image:{host}\n" for host in _hosts(message.images)]
    markup = [f"{name}:\n" for name in (*evidence, *message.markup)]
    markup += [f"file:{attachment.name}\n" for attachment in message.attachments]
    zones = (
        f"{subject}\n",
        f"{subject}\n{body}\n{rest}\n",
        "".join(headers)[:4000] + "\n",
        "".join(links)[:2000] + "\n",
        "".join(markup)[:2000] + "\n",
        f"{subject} {body[:GRAM_START]} {(rest or body[GRAM_START:])[-GRAM_END:]}\n",
    )
    text = "".join(zones)
    keys, spans = np.empty(MAX_KEYS, np.uint32), np.empty((MAX_KEYS, 2), np.uint32)
    ends = np.empty(len(zones), np.int32)
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    count = hash_zones(codes, tuple(map(len, zones)), _MODES, CHARACTERS, keys, spans, ends)
    return Features(keys[:count], ends, text, spans)


def _plain(text: str) -> str:
    """Styled, circled and full-width letters as ordinary ones. A few characters expand, hence the cut."""
    return normalize("NFKC", text)[: len(text) + 100]


def _hosts(urls: Iterable[str]) -> dict[str, None]:
    """Paths add nothing: most of their words are tracking codes."""
    return dict.fromkeys([url.partition("//")[2].partition("/")[0] for url in urls])
