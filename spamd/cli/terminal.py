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


def complain(text: object, command: str = "spamd-filter") -> None:
    """It may name a file, and a file's name may come from a message's subject."""
    print(*map(printable, f"{command}: {text}".split("\n")), sep="\n", file=sys.stderr)
