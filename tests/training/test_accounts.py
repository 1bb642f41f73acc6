"""Root, the daemon's account and ordinary logins."""

import os
import pwd
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from tests.support.accounts import train_for_anyone
from tests.support.commands import FILTER, TRAIN, run
from tests.support.daemon import Daemon
from tests.support.mail import compose, ham, spam, write_maildir
from tests.training.conftest import labels_in

LOGIN = "daemon"


@pytest.fixture(scope="module")
def daemon(open_folder):
    with Daemon(open_folder / "daemon", mailboxes={"postfix": None}) as running:
        yield running


@pytest.fixture(scope="module")
def as_login(open_folder):
    home = open_folder / "home"
    home.mkdir()
    account = pwd.getpwnam(LOGIN)
    os.chown(home, account.pw_uid, account.pw_gid)
    identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
    return partial(
        run, *train_for_anyone(), env={"HOME": str(home), "PATH": os.defpath}, cwd=home, **identity
    )


def test_one_message_is_handed_to_the_daemon_without_heavy_imports(daemon):
    command = (sys.executable, "-X", "importtime", TRAIN, "--config", daemon.config)
    done = run(*command, "--user", "Bob+x@example.org", "--spam", "-", stdin=compose("buy", "one"))
    assert "msgspec" not in done.stderr and "sqlite" not in done.stderr
    assert "through the daemon" in done.stdout and "Mailbox: bob@example.org" in done.stdout
    assert labels_in(daemon.state, "bob@example.org") == {"one": True}


def test_a_login_trains_its_own_mailbox_through_the_daemon(daemon, open_folder, as_login):
    root = write_maildir(open_folder / "Maildir", map(ham, range(5)))
    write_maildir(root / ".Junk", map(spam, range(3)))
    assert "5 ham, 3 spam" in as_login("--config", daemon.config, "--maildir", root).stdout
    assert "8 read in earlier runs" in as_login("--config", daemon.config, "--maildir", root).stdout
    assert "1 forgotten" in as_login("--config", daemon.config, "--forget", "-", stdin=spam(0)).stdout
    assert "Learned: 5 ham, 2 spam" in as_login("--config", daemon.config, "--status").stdout
    assert len(labels_in(daemon.state, LOGIN)) == 7


@pytest.mark.parametrize(
    "words", [["--spam", "-"], ["--maildir", "."], ["--status"], ["--erase"], ["--misfiled"]]
)
def test_a_login_cannot_act_as_another(daemon, as_login, words):
    done = as_login("--config", daemon.config, "--user", "alice@example.org", *words, stdin=spam(1), status=1)
    assert "only" in done.stderr
    assert labels_in(daemon.state) == {}


def test_without_a_daemon_a_login_is_told_so(open_folder, as_login):
    (open_folder / "stopped").mkdir(0o711)
    done = as_login("--state", open_folder / "stopped", "--spam", "-", stdin=spam(1), status=75)
    assert "no daemon listens" in done.stderr


def test_sudo_leaves_nothing_that_belongs_to_root(open_folder):
    owner = pwd.getpwnam(LOGIN)
    state = open_folder / "state"
    state.mkdir(0o700)
    os.chown(state, owner.pw_uid, owner.pw_gid)
    root = write_maildir(open_folder / "mail", map(ham, range(60)))
    write_maildir(root / ".Junk", map(spam, range(60)))
    write_maildir(root / ".Sent", [ham(99)])
    for words in (["--maildir", root], ["--erase"]):
        run(TRAIN, "--state", state, "--user", "alice@example.org", *words)
        assert {path.lstat().st_uid for path in state.rglob("*")} == {owner.pw_uid}


def test_the_timer_units_verify(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    run(FILTER, "files", tmp_path)
    units = list(Path(tmp_path, "systemd").glob("spamd-train.*"))
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (len(units), done.returncode) == (2, 0) and "spamd-train" not in done.stderr
