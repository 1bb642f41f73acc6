"""Text from mail, made safe for a terminal."""

import sys


def printable(text: str) -> str:
    """Invisible characters, and those that the terminal's encoding lacks, become visible escapes."""
    if not text.isprintable():
        text = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
    if text.isascii():
        return text
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
