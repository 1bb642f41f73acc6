"""Hashes words, word pairs and character 4-grams. The one loop over a message's characters."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from spamd.features.letters import LETTER, MARK, SOLO, SPACE, TABLE_SIZE

KEY_BITS = 22
MAX_KEYS = 8000
_SET_SIZE = 16384

# How a stretch of text is cut up.
WORDS, FIELDS, GRAMS = range(3)

_U = np.uint32


@njit(inline="always")
def _mix(state: np.uint32, value: np.uint32) -> np.uint32:
    return _U(_U(state ^ value) * _U(0x9E3779B1)) ^ _U(state >> _U(15))


@njit(inline="always")
def _add(state: np.uint32, seen: NDArray[np.uint32], keys: NDArray[np.uint32], count: int) -> int:
    """Appends the key unless the message has it already. Keys start at 1, so that 0 can mean empty."""
    state = _U(_U(state ^ _U(state >> _U(16))) * _U(0x85EBCA6B))
    key = _U(_U(state >> _U(32 - KEY_BITS)) + _U(1))
    slot = _U(key & _U(_SET_SIZE - 1))
    while seen[slot] != 0 and seen[slot] != key:
        slot = _U(_U(slot + _U(1)) & _U(_SET_SIZE - 1))
    if seen[slot] == key or count >= MAX_KEYS:
        return count
    seen[slot] = key
    keys[count] = key
    return count + 1


@njit(inline="always")
def _look_up(characters: NDArray[np.uint16], code: np.uint32) -> tuple[int, np.uint32]:
    if code < TABLE_SIZE:
        return int(characters[code, 0]), _U(characters[code, 1])
    return (LETTER if 0xAC00 <= code < 0xD7B0 else SOLO), code  # Korean is written with spaces


@njit(cache=True, nogil=True)
def hash_zones(
    text: NDArray[np.uint32],
    lengths: tuple[int, ...],
    modes: tuple[int, ...],
    characters: NDArray[np.uint16],
    keys: NDArray[np.uint32],
    spans: NDArray[np.int32],
    ends: NDArray[np.int32],
) -> int:
    """Fills `keys` with each zone's distinct keys, and `ends` with where each zone's keys stop.

    `text` holds the zones one after another, each ending in a line end. `spans` gets the place in
    `text` of each word and pair. In FIELDS mode the start of each line, up to a colon, salts its words.
    """
    seen = np.zeros(_SET_SIZE, np.uint32)
    count = start = 0
    for zone in range(len(lengths)):
        stop = start + lengths[zone]
        salt = _mix(_U(zone + 1), _U(0x5BD1E995))
        if modes[zone] == GRAMS:
            first = second = third = _U(32)
            for position in range(start, stop):
                kind, code = _look_up(characters, text[_U(position)])
                if kind == SPACE and third == 32:
                    continue
                count = _add(
                    _mix(_mix(salt, _U(first << _U(16)) ^ second), _U(third << _U(16)) ^ code),
                    seen,
                    keys,
                    count,
                )
                first, second, third = second, third, code
        else:
            naming = modes[zone] == FIELDS
            field = word = salt
            previous = _U(0)
            word_start = previous_start = -1
            word_kind = SPACE
            for position in range(start, stop):
                kind, code = _look_up(characters, text[_U(position)])
                if naming:
                    field = word = _mix(field, code)
                    if code == 58:
                        naming = False
                        count = _add(field, seen, keys, count)
                    continue
                if word_start >= 0 and (kind != LETTER or word_kind != LETTER):
                    spans[count, 0], spans[count, 1] = word_start, position
                    count = _add(word, seen, keys, count)
                    if previous_start >= 0:
                        spans[count, 0], spans[count, 1] = previous_start, position
                        count = _add(_mix(_mix(previous, _U(1)), word), seen, keys, count)
                    previous, previous_start, word, word_start = word, word_start, field, -1
                if kind >= LETTER or (kind == MARK and (code == 36 or code == 33 or code == 37)):
                    word = _mix(word, code)
                    word_kind = kind
                    if word_start < 0:
                        word_start = position
                elif text[_U(position)] == 10:
                    naming = modes[zone] == FIELDS
                    field = word = salt
                    previous_start = -1
        ends[zone] = count
        start = stop
    return count
