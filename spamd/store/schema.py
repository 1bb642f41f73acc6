"""The tables, and the steps from each version of them to the next."""

from spamd.errors import SpamdError
from spamd.store.database import Database

MIGRATIONS = [
    """
    CREATE TABLE counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
    INSERT INTO counters VALUES ('head', 0), ('purged', 0), ('store', abs(random() / 2));
    CREATE TABLE ledger (
        number INTEGER PRIMARY KEY,
        mailbox TEXT NOT NULL,
        identity BLOB NOT NULL,
        spam INTEGER NOT NULL,
        source TEXT NOT NULL,
        learned_at BIGINT NOT NULL,
        retracted BIGINT,
        evidence TEXT NOT NULL,
        excerpt BLOB NOT NULL
    );
    CREATE UNIQUE INDEX ledger_current ON ledger (mailbox, identity) WHERE retracted IS NULL;
    CREATE INDEX ledger_retracted ON ledger (retracted) WHERE retracted IS NOT NULL
    """
]


def migrate(database: Database) -> None:
    if database.query("PRAGMA user_version")[0][0] == len(MIGRATIONS):
        return
    with database.transaction():
        version = database.query("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            raise SpamdError(f"{database.name} was written by a newer release; upgrade spamd-filter")
        for statement in ";".join(MIGRATIONS[version:]).split(";"):
            database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
