"""A private PostgreSQL on loopback, which a test may kill, freeze and promote."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.waiting import free_port, wait_for

PASSWORD = "s3cret-Passw0rd"
# Killing the server loses nothing that it has written, so it need not wait for the disk.
OPTIONS = {
    "fsync": "off",
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "shared_buffers": "16MB",
}
ACCOUNT = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}


def program(name):
    places = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which(name, path=":".join([*map(str, places), os.environ["PATH"]]))
    return found or pytest.skip("PostgreSQL is not installed")


class PrivatePostgresql:
    """`with PrivatePostgresql() as server:`, then `store: server.new_database()` in the settings."""

    def __init__(self, parent=None, standby_of=None, **options):
        self.parent, self.standby_of, self.options = parent, standby_of, OPTIONS | options
        self.port = free_port()
        self.process = None
        self._numbers = itertools.count()

    def url(self, database="postgres"):
        return f"postgresql://spamd:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"site{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def new_schema(self):
        """As good as a new database, and far fewer files."""
        name = f"site{next(self._numbers)}"
        self.sql(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    def sql(self, statement, url=None):
        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        options = [f"--{name}={value}" for name, value in self.options.items()]
        command = [program("postgres"), "-D", self.data, "-p", str(self.port), *options]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(command, stderr=log, cwd="/", **ACCOUNT)
        wait_for(self._answers, "PostgreSQL to start")

    def kill(self):
        """SIGKILL for every process of the server."""
        if self.process.poll() is None:
            pids = self._signal(signal.SIGKILL)
            self.process.wait()
            wait_for(lambda: not any(map(_alive, pids)), "PostgreSQL to die")

    @contextmanager
    def frozen(self):
        """The kernel still takes connections and data, and nothing answers."""
        self._signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal(signal.SIGCONT)

    def _signal(self, number):
        pid = self.process.pid
        os.kill(pid, signal.SIGSTOP)  # so that it starts no more
        pids = [*map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()), pid]
        for each in pids:
            with suppress(ProcessLookupError):
                os.kill(each, number)
        return pids

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")

    def _run(self, name, *words):
        subprocess.run([program(name), *words], check=True, stdout=subprocess.DEVNULL, cwd="/", **ACCOUNT)

    def __enter__(self):
        program("initdb")
        self.folder = Path(tempfile.mkdtemp(prefix="postgresql-", dir=self.parent))
        self.data = self.folder / "data"
        try:
            (self.folder / "password").write_text(PASSWORD)
            if ACCOUNT:
                shutil.chown(self.folder, ACCOUNT["user"])
                shutil.chown(self.folder / "password", ACCOUNT["user"])
            if self.standby_of:
                source = self.standby_of.url()
                self._run("pg_basebackup", "-d", source, "-D", self.data, "-R", "--no-sync", "-c", "fast")
            else:
                self._run(
                    *("initdb", "-D", self.data, "-U", "spamd", "--pwfile", self.folder / "password"),
                    *("-A", "password", "-E", "UTF8", "--no-locale", "--no-sync", "--wal-segsize=1"),
                )
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.send_signal(signal.SIGQUIT)  # at once, yet it frees its shared memory
            self.process.wait()
        shutil.rmtree(self.folder)


def _alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
