"""Work that one host does for all."""

from spamd.store.database import Database


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def claim(self, name: str, every_seconds: float) -> bool:
        """True for one caller, on any host, once that long has passed since it was last true."""
        # A claim from the future is one from before the clock was set back.
        sql = (
            f"INSERT INTO jobs VALUES (?, {self._database.clock}) ON CONFLICT (name) DO UPDATE"
            " SET claimed_at = excluded.claimed_at"
            " WHERE jobs.claimed_at <= excluded.claimed_at - ?"
            " OR jobs.claimed_at > excluded.claimed_at + 3600"
        )
        return bool(self._database.execute(sql, name, every_seconds))

    def unclaim(self, name: str) -> None:
        """For a job that failed, so that the next caller need not wait out the period."""
        self._database.execute("DELETE FROM jobs WHERE name = ?", name)
