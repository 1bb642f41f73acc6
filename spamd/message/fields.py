"""The values of structured header fields: MIME parameters and addresses."""

import binascii
import re

from spamd.message.decoding import decode_words, to_text

MAX_VALUE = 4096

_QUOTED = r'"((?:[^"\\]++|\\.)*+)"?'
_TOKEN = re.compile(r'[\s"]*+([^\s;(",]*+)')
_PARAMETER = re.compile(rf'[;\s]([^\s=;"]++)\s*+=\s*+(?:{_QUOTED}|([^;]*+))')
_SECTION = re.compile(r"([^*]+)\*(\d{0,3})(\*?)")
_ADDRESS_TOKEN = re.compile(rf'{_QUOTED}|<([^<>]*+)>?|\(([^()]*+)\)?|([^"<(,]++)|,')
_ESCAPE = re.compile(r"\\(.)")


def first_token(value: str) -> str:
    return _TOKEN.match(value)[1].lower()  # type: ignore[index]


def parameters(value: str) -> dict[str, str]:
    """By lower-case name. The first of a name wins, and its RFC 2231 form beats its plain one."""
    found: dict[str, str] = {}
    sections: dict[str, list[tuple[int, bool, str]]] = {}
    for name, quoted, bare in _PARAMETER.findall(value, 0, MAX_VALUE):
        text = _unescape(quoted) or bare.strip()
        if "*" in name and (section := _SECTION.fullmatch(name.lower())):
            encoded = bool(section[3] or not section[2])
            sections.setdefault(section[1], []).append((int(section[2] or 0), encoded, text))
        else:
            found.setdefault(name.lower(), text)
    for name, pieces in sections.items():
        found[name] = _join_sections(sorted(pieces))
    return found


def _join_sections(pieces: list[tuple[int, bool, str]]) -> str:
    charset, data = "", b""
    for index, (_, encoded, text) in enumerate(pieces):
        if encoded and index == 0 and text.count("'") >= 2:
            charset, _, text = text.split("'", 2)
        # Percent-encoding is quoted-printable with another escape character.
        data += (
            binascii.a2b_qp(text.replace("=", "%3D").replace("%", "=").encode()) if encoded else text.encode()
        )
    return to_text(data, charset)


def _unescape(quoted: str) -> str:
    return _ESCAPE.sub(r"\1", quoted) if "\\" in quoted else quoted


def addresses(value: str) -> list[tuple[str, str]]:
    """Each (display name, lower-case address) of a From, To or like field."""
    found: list[tuple[str, str]] = []
    phrase = comment = ""
    angled = None
    for token in _ADDRESS_TOKEN.finditer(value[:MAX_VALUE]):
        quoted, in_angles, in_comment, bare = token.groups()
        if token[0] != ",":
            phrase += _unescape(quoted or "") + (bare or "")
            comment = in_comment or comment
            angled = angled if in_angles is None else in_angles
        elif angled is not None or "@" in phrase:  # else the comma is part of an unquoted name
            found.append(_address(phrase, comment, angled))
            phrase, comment, angled = "", "", None
    if angled or phrase.strip():
        found.append(_address(phrase, comment, angled))
    return found


def _address(phrase: str, comment: str, angled: str | None) -> tuple[str, str]:
    if angled is None:
        before, _, last = phrase.strip(" \t;").rpartition(" ")
        phrase, angled = (before or comment, last) if "@" in last else (phrase, "")
    return " ".join(decode_words(phrase or comment).split()), angled.rpartition(":")[2].strip().lower()
