"""What only a database server can do: be down, slow or replaced, and be far from the facts' readers."""

import os
import shutil
import tempfile
import time
import traceback
from pathlib import Path

import pytest

from spamd.errors import ConfigError, SpamdError, TemporaryError
from spamd.store import postgresql, replica
from spamd.store.facts import Fact
from tests.store.samples import fill, hold, label
from tests.support.commands import FILTER, run
from tests.support.postgresql import PASSWORD, PrivatePostgresql
from tests.support.waiting import free_port, wait_for


@pytest.fixture
def url(server):
    return server.new_schema()


def eventually(work):
    def attempt():
        try:
            return [work()]
        except TemporaryError:
            return None

    return wait_for(attempt, "the store to work again")[0]


def test_facts_are_read_with_the_database_down_and_all_else_fails_until_it_is_back(
    server, url, store, other, open_store, tmp_path
):
    store.facts.put("alice", "deny", "pest@example.net")
    store.ledger.record("alice", [label(1)])
    marks = other.ledger.marks()
    server.kill()
    try:
        restarted = open_store(url, state=tmp_path / "host0")
        assert restarted.facts.get("alice", "deny", "pest@example.net") == ""
        for work in (
            restarted.refresh,
            lambda: hold(store, "bob"),
            lambda: store.ledger.record("bob", [label(1)]),
        ):
            with pytest.raises(TemporaryError, match=f"postgresql://spamd@127.0.0.1:{server.port}/postgres"):
                work()
    finally:
        server.start()
    assert other.ledger.marks() == marks, "a connection that died while idle is replaced without an error"
    assert eventually(store.ledger.counts).spam == 1


def test_a_frozen_server_is_given_up_on(server, store, monkeypatch):
    monkeypatch.setattr(postgresql, "PATIENCE_SECONDS", 1.0)
    store.ledger.marks()
    store.database._connection.patience = store.database._patience = 1.0
    with server.frozen():
        for _ in range(50):  # all but the first fail at once, with its message
            with pytest.raises(TemporaryError, match="no answer within 1 seconds"):
                hold(store, "alice")
    assert len(eventually(lambda: hold(store, "alice"))) == 1
    assert store.quarantine.count() == 1


def test_a_lock_that_is_never_freed_is_given_up_on(store, other):
    store.ledger.marks()
    store.database._patience = 0.3
    with other.database.transaction():
        other.database.execute("UPDATE counters SET value = value")
        with pytest.raises(TemporaryError, match=r"timeout|no answer"):
            store.ledger.record("alice", [label(1)])


def test_half_a_transaction_is_never_committed(server, url, store):
    with pytest.raises(TemporaryError), store.database.transaction():
        store.database.execute("INSERT INTO jobs VALUES ('first', 0)")
        pid = store.database.query("SELECT pg_backend_pid()")[0][0]
        server.sql(f"SELECT pg_terminate_backend({pid}, 60000)")
        with pytest.raises(TemporaryError):
            store.database.execute("SELECT 1")
        store.database.execute("INSERT INTO jobs VALUES ('second', 0)")
    assert server.sql("SELECT * FROM jobs", url) == []


def test_failing_over_to_a_standby_that_lags(open_store):
    with PrivatePostgresql() as primary:
        store = open_store(primary.url())
        store.facts.put("alice", "allow", "replicated")
        with PrivatePostgresql(standby_of=primary) as standby:
            both = primary.url().replace("@", f"@127.0.0.1:{standby.port},")
            store, other = open_store(both), open_store(both)
            standby.kill()
            store.facts.put("alice", "allow", "lost")
            before = store.ledger.marks()
            primary.kill()
            standby.start()
            with pytest.raises(TemporaryError):
                store.ledger.marks()
            standby.sql("SELECT pg_promote()")
            eventually(lambda: other.facts.put("alice", "allow", "takes the number of the lost one"))
            eventually(store.refresh)
            assert [key for key, _ in store.facts.items("alice", "allow")] == [
                "replicated",
                "takes the number of the lost one",
            ]
            assert store.ledger.marks().store == other.ledger.marks().store != before.store


def test_a_copy_that_was_away_too_long_is_mended_without_going_empty(store, other, monkeypatch):
    monkeypatch.setattr(replica, "_PAGE", 4)
    store.facts.put_many([Fact("alice", "allow", f"{number:02}") for number in range(20)])
    other.refresh(60)
    store.facts.delete("alice", "allow", "00")
    store.facts.expire(time.time() + 3 * 86400)
    other.refresh(0)
    assert len(other.facts.items("alice", "allow")) == 20
    store.facts.put("alice", "allow", "01", "changed during the sweep")
    other.refresh(0)
    assert other.facts.get("alice", "allow", "01") == "changed during the sweep"
    other.refresh(60)
    store.refresh(60)
    assert other.facts.items("alice", "allow") == store.facts.items("alice", "allow")
    assert len(other.facts.items("alice", "allow")) == 19


@pytest.mark.parametrize(
    ("template", "error"),
    [
        ("spamd:wrong{secret}@127.0.0.1:{port}/postgres", TemporaryError),
        ("spamd:{secret}@127.0.0.1:{closed}/postgres", TemporaryError),
        ("127.0.0.1:{port}/missing?user=spamd&password={secret}", TemporaryError),
        ("spamd:a@{secret}@127.0.0.1:{port}/postgres", ConfigError),
        ("spamd:1/{secret}@127.0.0.1:{port}/postgres", ConfigError),
        ("spamd:%zz{secret}@127.0.0.1:{port}/postgres", ConfigError),
        ("spamd:%ff{secret}@127.0.0.1:{port}/postgres", ConfigError),
        ("spamd:a {secret}@127.0.0.1:{port}/postgres", ConfigError),
        ("spamd:{secret}@[::1/postgres", ConfigError),
        ("spamd:{secret}/postgres", ConfigError),
        ("127.0.0.1:{port}/postgres?password=a&{secret}", ConfigError),
    ],
)
def test_no_error_shows_the_password(server, open_store, template, error):
    url = "postgresql://" + template.format(secret=PASSWORD, port=server.port, closed=free_port())
    with pytest.raises(error) as caught:
        open_store(url).ledger.marks()
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_a_command_fails_temporarily_in_one_line(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(
        f"state: {tmp_path}\nstore: postgresql://spamd:{PASSWORD}@127.0.0.1:{free_port()}/spamd\n"
    )
    done = run(FILTER, "--config", config, "store", "backup", tmp_path / "backup", status=75)
    assert (done.stderr.count("\n"), PASSWORD in done.stderr) == (1, False)
    assert "Connection refused" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["config.yaml"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_the_server_sees_the_owner_of_the_state(open_store):
    with tempfile.TemporaryDirectory() as state:
        shutil.chown(state, "nobody")
        Path(state, "hba").write_text("local all all peer\nhost all all 127.0.0.1/32 password\n")
        with PrivatePostgresql(unix_socket_directories=state, hba_file=f"{state}/hba") as server:
            server.sql("CREATE ROLE nobody LOGIN")
            server.sql("CREATE DATABASE spamd OWNER nobody")
            store = open_store(f"postgresql:///spamd?host={state}&port={server.port}", state=state)
            fill(store, "alice")
            assert store.erase("alice").lessons == 2
            assert store.database.query("SELECT current_user") == [("nobody",)]
            assert {path.owner() for path in Path(state).glob("*.sqlite*")} == {"nobody"}


def test_no_error_quotes_a_row(store):
    with pytest.raises(TemporaryError) as caught:
        store.database.execute("INSERT INTO bodies VALUES (?, NULL)", "private")
    assert "private" not in str(caught.value)


def test_commits_wait_for_the_disk_whatever_the_default(open_store, url):
    store = open_store(url + "%20-csynchronous_commit%3Doff")
    assert store.database.query("SHOW synchronous_commit") == [("on",)]


def test_a_database_that_cannot_hold_all_text_is_refused(server, open_store):
    with pytest.raises(SpamdError, match="createdb -E UTF8"):
        open_store(server.new_database("ENCODING LATIN1 TEMPLATE template0")).ledger.marks()
