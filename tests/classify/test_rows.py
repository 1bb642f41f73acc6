from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from spamd.classify import rows
from spamd.features.tokens import KEY_BITS

LAST = 2**KEY_BITS
# Keys at either end crowd into one bucket, and so spill and wrap around.
KEYS = st.lists(st.integers(1, 30) | st.integers(LAST - 30, LAST) | st.integers(1, LAST), max_size=60)


@given(KEYS, KEYS, st.integers(16, 50), st.integers(16, 50))
def test_a_table_counts_as_a_dictionary_does(added, asked, buckets, more_buckets):
    table, larger = (np.zeros((4 * size, rows.COLUMNS), np.float32) for size in (buckets, more_buckets))
    counts = Counter(added)
    assert rows.add(table, np.array(added, np.uint32), rows.SPAM, 1.0) == len(counts)
    assert rows.move(table, larger) == len(counts)
    for each in (table, larger):
        found = rows.gather(each, np.array(added + asked, np.uint32))
        assert found[:, rows.SPAM].tolist() == [counts[key] for key in added + asked]


def test_the_largest_table_has_room_for_every_key():
    table, keys = np.zeros((LAST, rows.COLUMNS), np.float32), np.arange(1, LAST + 1, dtype=np.uint32)
    assert rows.add(table, keys, rows.HAM, 1.0) == LAST
    assert (rows.gather(table, keys)[:, rows.KEY] == keys).all()
