"""A model's numbers as a hash table of rows: key, ham count, spam count, SVM weight.

One row is 16 bytes, so one cache line serves both stages. Float32 holds keys and counts exactly. The
table has a power of two of rows, and at 2 ** KEY_BITS of them it is a flat array: each key has its own.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

KEY, HAM, SPAM, WEIGHT = range(4)
COLUMNS = 4
_MAX_PROBES = 1024  # only a damaged table comes near it

Rows = NDArray[np.float32]
Keys = NDArray[np.uint32]
Values = NDArray[np.float32]


@njit(inline="always")
def _slot(rows: Rows, key: np.uint32) -> np.uint64:
    """The key's row, or the empty one where it would go."""
    mask = np.uint64(len(rows) - 1)
    slot = np.uint64(key) & mask
    for _ in range(_MAX_PROBES):
        if (rows[slot, KEY] == np.float32(key)) | (rows[slot, KEY] == 0):
            break
        slot = (slot + np.uint64(1)) & mask
    return slot


@njit(cache=True, nogil=True)
def _gather(rows: Rows, keys: Keys, found: Rows) -> None:
    mask = np.uint64(len(rows) - 1)
    for index in range(len(keys)):  # with no branch in this loop, its cache misses overlap
        found[index, KEY] = rows[np.uint64(keys[index]) & mask, KEY]
    for index in range(len(keys)):
        slot = _slot(rows, keys[index])
        for column in range(COLUMNS):
            found[index, column] = rows[slot, column]


def gather(rows: Rows, keys: Keys) -> Rows:
    """Each key's row; zeros for a key that the table lacks."""
    found = np.empty((len(keys), COLUMNS), np.float32)
    _gather(rows, keys, found)
    return found


@njit(cache=True, nogil=True, fastmath=True)
def weigh(rows: Rows, keys: Keys, values: Values) -> float:
    """The sum of the keys' weights times their values."""
    total = 0.0
    for index in range(len(keys)):
        total += rows[_slot(rows, keys[index]), WEIGHT] * values[index]
    return total


@njit(cache=True, nogil=True)
def add(rows: Rows, keys: Keys, column: int, values: Values, factor: float) -> int:
    """Adds `factor * values` to a column, and gives the number of keys that were new."""
    new = 0
    for index in range(len(keys)):
        if values[index] != 0:
            slot = _slot(rows, keys[index])
            new += rows[slot, KEY] == 0
            rows[slot, KEY] = keys[index]
            rows[slot, column] += factor * values[index]
    return new


@njit(cache=True, nogil=True)
def move(old: Rows, new: Rows) -> int:
    """Copies the rows that still say something into an empty table, and gives their number."""
    moved = 0
    for index in range(len(old)):
        if old[index, HAM] > 0 or old[index, SPAM] > 0 or old[index, WEIGHT] != 0:
            slot = _slot(new, np.uint32(old[index, KEY]))
            for column in range(COLUMNS):
                new[slot, column] = old[index, column]
            moved += 1
    return moved
