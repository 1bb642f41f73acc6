"""The store's format: old ones open, newer ones are refused, and a migration is all or nothing."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from spamd.config.settings import Settings
from spamd.errors import SpamdError, TemporaryError
from spamd.models.keeper import Keeper
from spamd.store import schema
from spamd.store.backup import back_up, restore
from spamd.store.export import export
from tests.store.samples import fill

FORMATS = Path(__file__).parent / "formats"


@pytest.fixture
def next_release(monkeypatch):
    """Call it with the steps of a format that is yet to come."""

    def next_release(**parts):
        monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, parts])

    return next_release


@pytest.mark.parametrize("version", range(1, schema.latest() + 1))
def test_a_sample_of_each_format_opens(open_store, url, version, tmp_path):
    sample = tmp_path / "sample"
    sample.write_bytes(gzip.decompress((FORMATS / f"{version}.sqlite.gz").read_bytes()))
    store = open_store(url, state=tmp_path / "state")
    restore(store, str(sample))
    store.refresh()
    ham, spam = store.ledger.lessons(store.ledger.numbers("alice@example.org"))
    ham, spam = sorted([ham, spam], key=lambda lesson: lesson.spam)
    assert (ham.spam, ham.message.subject, ham.message.text) == (False, "Minutes", "Grüße from the meeting")
    assert (spam.spam, spam.message.links[0].target) == (True, "https://prize.example/claim")
    assert Keeper(Settings(state=str(tmp_path / "state")), store).readiness().spam == 1
    assert store.facts.items("alice@example.org", "deny") == [("pest@example.net", "")]
    (held,) = store.quarantine.list()
    assert (held.recipient, held.envelope.sender, held.score) == (
        "alice@example.org",
        "test@example.net",
        1000,
    )
    assert b"GTUBE" in store.quarantine.raw(held.id)
    assert [entry.subject for entry in store.history.search()] == ["Held"]


def test_the_tables_have_not_changed_without_a_new_format(open_store, tmp_path):
    def tables(path):
        with closing(sqlite3.connect(path)) as file:
            rows = file.execute("SELECT name, sql FROM sqlite_master")
            return {name: "".join((sql or "").split()) for name, sql in rows}

    sample = tmp_path / "sample"
    sample.write_bytes(gzip.decompress((FORMATS / f"{schema.latest()}.sqlite.gz").read_bytes()))
    back_up(open_store(None), str(tmp_path / "fresh"))
    assert tables(tmp_path / "fresh") == tables(sample)


def test_an_older_store_and_its_backup_are_migrated(store, open_store, url, next_release, tmp_path):
    fill(store, "alice")
    before = list(export(store, "alice"))
    back_up(store, str(tmp_path / "backup"))
    saved = (tmp_path / "backup").read_bytes()
    store.close()
    next_release(ledger="ALTER TABLE ledger ADD COLUMN weight INTEGER NOT NULL DEFAULT 7")
    upgraded = open_store(url)
    assert list(export(upgraded, "alice")) == before
    restore(upgraded, str(tmp_path / "backup"), replace=True)
    assert upgraded.database.query("SELECT DISTINCT weight FROM ledger") == [(7,)]
    assert (tmp_path / "backup").read_bytes() == saved


def test_a_migration_that_fails_leaves_the_old_format(store, open_store, url, next_release, monkeypatch):
    fill(store, "alice")
    next_release(ledger="DELETE FROM ledger; SELECT missing FROM ledger")
    with pytest.raises(TemporaryError):
        open_store(url).ledger.marks()
    monkeypatch.undo()
    assert open_store(url).ledger.counts().spam == 1


def test_a_newer_store_is_refused_untouched(open_store, url, next_release, monkeypatch, tmp_path):
    next_release(ledger="CREATE TABLE novelty (value TEXT)")
    with open_store(url) as newer:
        fill(newer, "alice")
        before = list(export(newer, "alice"))
    files = {path: path.read_bytes() for path in tmp_path.rglob("*.sqlite*")}
    monkeypatch.undo()
    with pytest.raises(SpamdError, match=f"format {schema.latest() + 1}, from a newer release") as caught:
        open_store(url).erase("alice")
    assert not isinstance(caught.value, TemporaryError)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.sqlite*")} == files
    next_release()
    assert list(export(open_store(url), "alice")) == before


def test_a_damaged_file_is_named_and_left_alone(open_store, tmp_path):
    (tmp_path / "ledger.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(TemporaryError, match=r"ledger.sqlite is damaged .* restore a backup"):
        open_store(None, state=tmp_path)
    assert (tmp_path / "ledger.sqlite").read_bytes() == b"not a database" * 100


def test_the_files_are_private(open_store, tmp_path):
    fill(open_store(None), "alice")
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "state").iterdir()} == {0o600}
