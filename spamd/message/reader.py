"""Bytes to a Message: the one way in for scanning and for training."""

import re
from itertools import islice
from zlib import crc32

from spamd.config.settings import Settings
from spamd.message.decoding import decode_words
from spamd.message.fields import addresses
from spamd.message.headers import FieldFilter
from spamd.message.mime import Part, Structure
from spamd.records import Attachment, Link, Message

MAX_TEXT = 8000
SAMPLES, SAMPLE_LENGTH = 4, 500  # from past MAX_TEXT, so that padding cannot hide the payload
MAX_HIDDEN = 1000
MAX_TEXT_PARTS = 30
MAX_LINKS = 60
MAX_ITEMS = 40  # of images, tag names and attachments, each
MAX_NAME = 250

_GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_INVISIBLE = (
    "\0\xad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2064\ufe00-\ufe0f\ufeff\U000e0000-\U000e007f"
)
_INVISIBLE_RUN = re.compile(f"[{_INVISIBLE}][{_INVISIBLE}]*+")  # a set in front makes the search quick
_SPLIT_WORD = re.compile(f"[\u200b-\u200d\u2060-\u2064\ufeff](?<=[A-Za-z].)[{_INVISIBLE}]{{0,9}}[A-Za-z]")
# The scheme is found by looking back: a search for the colon is many times as quick as one for a letter.
_URL = re.compile(r"""://(?:(?<=((?i:http))://)|(?<=((?i:https))://))[^\s<>"']{1,250}""")
_OTHERS_TAGS = r"\[(?i:spam)\??\]|\*{3,5} ?(?i:spam) ?\*{3,5}|\{Spam\??\}"


class MessageReader:
    def __init__(self, settings: Settings) -> None:
        self._filter = FieldFilter(settings.trusted_relays)
        own_tag = re.escape(" ".join(settings.headers.subject_tag.split()))
        self._subject_tags = re.compile(rf"(?:(?:{own_tag or _OTHERS_TAGS}|{_OTHERS_TAGS}) ?)*")

    def read(self, raw: bytes) -> Message:
        """Never fails, and takes bounded time and memory whatever the bytes are."""
        structure = Structure(raw)
        oddities = structure.oddities
        fields, relay = self._filter.senders_fields(structure.fields)
        first = dict(reversed(fields))
        subject = _clean(decode_words(first.get("subject", "")), oddities)
        author_name, author = next(iter(addresses(first.get("from", ""))), ("", ""))
        body = _Body(structure)
        return Message(
            headers=tuple([field for field in fields if field[0] != "subject"]),
            subject=subject[self._subject_tags.match(subject).end() :][:MAX_NAME],  # type: ignore[union-attr]
            author=author[:MAX_NAME],
            author_name=author_name[:MAX_NAME],
            relay=relay,
            text=body.text[:MAX_TEXT],
            rest=_samples(body.text[MAX_TEXT:]),
            hidden=body.hidden,
            links=body.links(),
            images=tuple([source[:MAX_NAME] for source in body.images[:MAX_ITEMS]]),
            markup=tuple(sorted([name[:80] for name in body.markup])[: 3 * MAX_ITEMS]),
            attachments=tuple([_attachment(part) for part in body.attached[:MAX_ITEMS]]),
            oddities=tuple(sorted(oddities)),
        )


class _Body:
    """Gathers the text, links and attachments of all parts."""

    def __init__(self, structure: Structure) -> None:
        parts, oddities = structure.parts, structure.oddities
        self.markup = {part.content_type for part in parts}
        self.attached = [part for part in parts if part.filename or not part.content_type.startswith("text/")]
        self.images: list[str] = []
        self._links: list[tuple[str, str]] = []
        readable = [
            part for part in parts if part.shown and part.content_type.startswith(("text/", "message/d"))
        ]
        if len(readable) > MAX_TEXT_PARTS:
            oddities.add("LIMIT_PARTS")
        readable.sort(key=lambda part: bool(part.filename))  # an attached file must not crowd out the body
        visible, hidden = self._read(structure, readable[:MAX_TEXT_PARTS])
        self.hidden = hidden and _clean(hidden[: 10 * MAX_HIDDEN], set())[:MAX_HIDDEN]
        self.text = _clean(visible, oddities)
        if not self.text:  # a client with images off falls back on the plain alternative
            unshown = [part for part in parts if not part.shown and part.content_type == "text/plain"]
            self.text = _clean(self._read(structure, unshown[:1])[0], oddities)
        if self.hidden:
            oddities.add("HIDDEN_TEXT")
        if _GTUBE in self.text or _GTUBE in self.hidden:
            oddities.add("GTUBE")

    def _read(self, structure: Structure, parts: list[Part]) -> tuple[str, str]:
        page = None
        texts = []
        for part in parts:
            text = structure.text_of(part)
            if part.content_type == "text/html":
                from spamd.message.html import Page  # its library is slow to import

                page = page or Page()
                text = page.read(text)
            else:
                urls = islice(_URL.finditer(text), 10 * MAX_LINKS)
                self._links += [((url[1] or url[2]) + url[0].rstrip(".,;:)]"), "") for url in urls]
            texts.append(text)
        if page is None:
            return " ".join(texts), ""
        self._links += page.links
        self.images += page.images
        self.markup |= page.tags
        if not page.tokens_left:
            structure.oddities.add("LIMIT_MARKUP")
        return " ".join(texts), "".join(page.hidden)

    def links(self) -> tuple[Link, ...]:
        distinct = list(dict.fromkeys(self._links))
        if len(distinct) > MAX_LINKS:
            distinct[MAX_LINKS // 2 : -MAX_LINKS // 2] = []
        return tuple(
            [
                Link(target[:MAX_NAME].strip(), text and _clean(text[:1000], set())[:100])
                for target, text in distinct
            ]
        )


def _clean(text: str, oddities: set[str]) -> str:
    """Without invisible characters, and with each run of white space as one space."""
    text = " ".join(text.split())
    if (text.isascii() and "\0" not in text) or not _INVISIBLE_RUN.search(text):
        return text
    if _SPLIT_WORD.search(text):
        oddities.add("ZERO_WIDTH")
    return " ".join(_INVISIBLE_RUN.sub("", text).split())


def _samples(text: str) -> str:
    """Evenly spaced, the last of them at the very end."""
    if len(text) <= SAMPLES * SAMPLE_LENGTH:
        return text
    ends = [len(text) * (index + 1) // SAMPLES for index in range(SAMPLES)]
    return " ".join([text[end - SAMPLE_LENGTH : end] for end in ends])


def _attachment(part: Part) -> Attachment:
    # Delivery changes line ends, and puts ">" before a line that starts with "From".
    read_as_text = part.content_type.startswith(("message/", "text/"))
    end = part.start if read_as_text else min(part.end, part.start + 4096)
    opening = part.data[part.start : end].translate(None, b" \t\r\n>")[:1024]
    name = part.filename
    # The end of a name says what opens it.
    return Attachment(
        name if len(name) <= MAX_NAME else name[:50] + name[50 - MAX_NAME :],
        part.content_type,
        crc32(opening),
    )
