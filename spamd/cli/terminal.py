"""Text from mail, made safe for a terminal."""


def printable(text: str) -> str:
    """Control, bidirectional and other invisible characters become visible escapes."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
