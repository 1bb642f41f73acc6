"""Transfer encodings, charsets and encoded words, as forgiving as a mail client."""

import binascii
import re

import webencodings

# Careless senders leave question marks unescaped. A few are let through, so that the search stays linear.
_ENCODED_WORD = re.compile(r"=\?([^?\s*]*+)[^?\s]*+\?([bBqQ])\?([^?]*+(?>\?(?!=)[^?]*+){0,8}+)\?=")
# `binascii` misses a soft line break with padding, and after one with a bare CR drops all up to the next LF.
_ODD_SOFT_BREAK = re.compile(rb"=(?:[ \t]++\r?\n|\r(?!\n))")
_MAX_BASE64_RUNS = 5000


def to_text(data: bytes, charset: str) -> str:
    encoding = webencodings.lookup(charset)
    if encoding is None or encoding.name == "replacement":  # which would blank out even plain ASCII
        encoding = webencodings.UTF8
    text: str = webencodings.decode(data, encoding, "replace")[0]
    return text


def decode_body(data: bytes, transfer_encoding: str) -> bytes:
    if transfer_encoding == "base64":
        return decode_base64(data)
    if transfer_encoding == "quoted-printable":
        return binascii.a2b_qp(_ODD_SOFT_BREAK.sub(b"", data))
    return data


def decode_base64(data: bytes) -> bytes:
    """Skips junk, needs no padding, and reads on after padding, where `binascii` alone would stop."""
    return b"".join([_decode_base64_run(run) for run in data.split(b"=", _MAX_BASE64_RUNS) if run])


def _decode_base64_run(run: bytes) -> bytes:
    try:
        return binascii.a2b_base64(run + b"==")
    except binascii.Error:  # one letter too many, which holds no whole byte
        return binascii.a2b_base64(run + b"A==")[:-1]


def decode_words(value: str) -> str:
    """RFC 2047. Neighbouring words are joined before decoding, as senders split them mid-character."""
    if "=?" not in value:
        return value
    pieces: list[str] = []
    pending, pending_charset, position = b"", "", 0
    for word in _ENCODED_WORD.finditer(value):
        between = value[position : word.start()]
        charset, encoded = word[1].lower(), word[3].encode()
        adjacent = position > 0 and not between.strip()
        if not adjacent or charset != pending_charset:
            pieces += to_text(pending, pending_charset), "" if adjacent else between
            pending = b""
        pending += decode_base64(encoded) if word[2] in "bB" else binascii.a2b_qp(encoded, header=True)
        pending_charset, position = charset, word.end()
    return "".join((*pieces, to_text(pending, pending_charset), value[position:]))
