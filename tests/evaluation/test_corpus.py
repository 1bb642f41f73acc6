from tempfile import TemporaryFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamd.errors import SpamdError
from spamd.evaluation.corpus import interleave, read_folders, read_index
from tests.support.mail import compose, write_maildir


@pytest.fixture
def index(tmp_path):
    (tmp_path / "a b.eml").write_bytes(b"first")
    (tmp_path / "é.eml").write_bytes(b"second")
    return tmp_path / "index"


@pytest.mark.parametrize(
    "text",
    [
        "ham a b.eml\nspam é.eml\n",
        "\ufeffham a b.eml\r\nspam é.eml",
        "# mine\n\n  Ham\ta b.eml  \n\nSPAM   ./é.eml\n\n",
        "ham a b.eml\rspam é.eml\r",
    ],
)
def test_an_index_as_people_save_it(index, text):
    index.write_bytes(text.encode())
    for path in (index, index.parent):
        corpus = read_index(path)
        assert corpus.name == index.parent.name
        assert [(each.spam, each.read()) for each in corpus.samples] == [(False, b"first"), (True, b"second")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ham a b.eml\njunk x\n", "line 2: expected 'ham PATH'"),
        (b"spam\n", "line 1: expected 'ham PATH'"),
        (b"ham a b.eml\n\nspam gone.eml\n", "line 3: there is no file .*gone.eml"),
        ("ham a b.eml\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_index_names_the_cause(index, content, cause):
    index.write_bytes(content)
    with pytest.raises(SpamdError, match=cause):
        read_index(index)


def test_a_folder_without_an_index_points_to_the_other_way(tmp_path):
    with pytest.raises(SpamdError, match="--spam and --ham"):
        read_index(tmp_path)


def test_own_folders_are_put_in_order_of_arrival_and_mixed(tmp_path):
    def received(year, date="Date: Mon, 1 Jan 2001 00:00:00 +0000\n"):
        return compose(
            f"of {year}", headers=f"Received: by mx.example.org; 1 Jan {year} 10:00:00 +0000\n{date}"
        )

    undated = compose("no date", headers="Date: 1 Jan 99999999999 10:00:00 +0000\n")
    inbox = write_maildir(tmp_path / "inbox", [received(2013), received(2011), undated, received(2012)])
    forged = received(2026, "Date: 1 Jan 1990 10:00:00 +0000\n")
    junk = write_maildir(tmp_path / "junk", [forged, received(2025), forged])
    with TemporaryFile() as spool:
        corpus = read_folders([str(junk)], [str(inbox)], spool)
        found = [(sample.spam, sample.read().split()[-1].decode()) for sample in corpus.samples]
    assert [spam for spam, _ in found] == [False, True, False, False, True, False]
    assert [word for _, word in found] == ["date", "2025", "2011", "2012", "2026", "2013"]
    assert len(corpus.skipped) == 1
    assert "a copy" in corpus.skipped[0]


@given(st.lists(st.integers(0, 30), max_size=4))
def test_interleaving_keeps_each_stream_whole_and_in_order(lengths):
    streams = [[(number, place) for place in range(length)] for number, length in enumerate(lengths)]
    merged = interleave(streams)
    assert [[item for item in merged if item[0] == number] for number in range(len(streams))] == streams
