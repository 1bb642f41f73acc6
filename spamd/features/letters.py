"""What the tokeniser knows of each character: its kind, and the plain letter that it stands for."""

import unicodedata

import numpy as np
from numpy.typing import NDArray

SPACE, MARK, LETTER, SOLO = range(4)  # a SOLO character is a word by itself
TABLE_SIZE = 0x3100  # up to the end of the Japanese syllabaries

# Folding these into Latin undoes "Vіаgrа", and merely respells honest Greek and Cyrillic words.
_LOOK_ALIKES = dict(
    zip("аеорсухіјѕԁһӏԛԝкмтнвαορνικτυεχıɡɑ", "aeopcyxijsdhlqwkmthbaopviktuexiga", strict=True)
)
_UNSPACED = (range(0x0E00, 0x0F00), range(0x1000, 0x10A0), range(0x1780, 0x1800), range(0x3040, 0x3100))


def _entry(code: int) -> tuple[int, int]:
    character = chr(code)
    category = unicodedata.category(character)[0]
    if category in "ZC":
        return SPACE, 32
    if category in "PS":
        return (SOLO if category == "S" and code > 127 else MARK), code
    lower = character.lower()[0]
    return LETTER, ord(_LOOK_ALIKES.get(lower, lower))


def _table() -> NDArray[np.uint16]:
    table = np.array([_entry(code) for code in range(TABLE_SIZE)], np.uint16)
    for script in _UNSPACED:
        table[script.start : script.stop, 0] = SOLO
    return table


CHARACTERS = _table()
