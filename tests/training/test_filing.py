"""`--maildir` and `--all-users`: a user's word, read from where their mail lies."""

import os

import pytest

from tests.mailboxes.test_sources import mboxrd
from tests.support.mail import compose, write_maildir
from tests.training.conftest import labels_in

PASSED, TAGGED = "X-Spam-Status: No, score=0.0\n", "X-Spam-Flag: YES\n"


@pytest.fixture
def root(tmp_path):
    return write_maildir(tmp_path / "Maildir", [])


def put(root, folder, name, flags="S", verdict=""):
    path = write_maildir(root / folder, []) / (f"new/{name}" if flags is None else f"cur/{name}:2,{flags}")
    path.write_bytes(compose("text", name, to="alice@example.org", headers=verdict))
    return path


def move(path, root, folder, flags):
    return path.rename(write_maildir(root / folder, []) / "cur" / f"{path.name.split(':')[0]}:2,{flags}")


def test_roles(train, state, root):
    folders = ["", ".Courrier ind&AOk-sirable", ".Trash", ".Drafts", ".Sent", ".Lists.python", ".Maybe spam"]
    for folder in [*folders, "Work/Junk"]:
        put(root, folder, folder.strip(".").replace("/", " ") or "Inbox")
    put(root, "", "deleted", "ST")
    put(root, "", "draft", "DS")
    output = train("--maildir", root.parent)
    assert labels_in(state) == {
        "Inbox": False,
        "Lists.python": False,
        "Courrier ind&AOk-sirable": True,
        "Work Junk": True,
    }
    assert "1 in Trash" in output and "whose name suggests spam" in output


def test_junk_named_as_the_root_is_no_inbox(train, state, root):
    put(root, ".Junk", "junk")
    train("--maildir", root / ".Junk")
    assert labels_in(state) == {"junk": True}


def test_unread_mail_counts_only_if_someone_moved_it(train, state, root):
    put(root, "", "read")
    waiting = put(root, "", "delivered", None, PASSED)
    put(root, "", "from before the filter", "")
    put(root, ".Junk", "filtered", None, TAGGED)
    put(root, ".Junk", "junked", None, PASSED)
    put(root, "", "rescued", None, TAGGED)
    put(root, ".Archive", "archived", "", PASSED)
    assert "3 unread" in train("--maildir", root)
    assert labels_in(state) == {"read": False, "junked": True, "rescued": False, "archived": False}
    move(waiting, root, "", "S")
    train("--maildir", root)
    assert labels_in(state)["delivered"] is False


def test_tagged_spam_in_the_inbox_of_a_site_that_only_tags_is_no_rescue(train, state, root):
    put(root, "", "tagged", None, TAGGED)
    put(root, ".Junk", "junked", "S", PASSED)
    train("--maildir", root)
    assert labels_in(state) == {"junked": True}


def test_an_export_without_flags_is_learned(train, state, root):
    put(root, "", "good", None)
    put(root, ".Spam", "bad", None)
    train("--maildir", root)
    assert labels_in(state) == {"good": False, "bad": True}


def test_a_rerun_reads_only_what_is_new_or_moved(train, state, root):
    kept, message = put(root, "", "kept"), put(root, "", "moved", verdict=PASSED)
    train("--maildir", root)
    move(kept, root, "", "RS").write_bytes(compose("text", "would show if it were read again"))
    for folder, flags, label in [
        (".Junk", "", True),
        ("", "", False),
        (".Junk", "S", True),
        (".Trash", "S", True),
        (".Archive", "S", False),
    ]:
        message = move(message, root, folder, flags)
        train("--maildir", root)
        assert labels_in(state) == {"kept": False, "moved": label}
    assert "0 ham, 0 spam; 2 read in earlier runs" in train("--maildir", root)


def test_what_was_undone_stays_undone_until_it_is_reread(train, state, root):
    put(root, ".Junk", "junk")
    train("--maildir", root)
    train("--undo", "--source", root / ".Junk")
    train("--maildir", root)
    assert labels_in(state) == {}
    train("--maildir", root, "--reread")
    assert labels_in(state) == {"junk": True}


def test_a_run_that_fails_is_read_again(train, state, root, tmp_path):
    put(root, "", "one")
    train("--maildir", root, "--maildir", tmp_path / "typo", status=1)
    train("--maildir", root)
    assert labels_in(state) == {"one": False}


def test_a_tree_of_mbox_files(train, state, tmp_path):
    def write(folder, *subjects):
        messages = [compose(subject, subject, headers="Status: RO\n") for subject in subjects]
        (tmp_path / "mail" / folder).write_bytes(mboxrd(messages))

    (tmp_path / "mail").mkdir()
    write("Inbox", "a", "b")
    write("Junk", "c")
    write("Trash", "d")
    train("--maildir", tmp_path / "mail")
    assert labels_in(state) == {"a": False, "b": False, "c": True}
    write("Inbox", "a")
    write("Junk", "c", "b")
    assert "1 of them relabelled; 3 read in earlier runs" in train("--maildir", tmp_path / "mail")


def test_all_users(train, state, tmp_path):
    mail = tmp_path / "vmail"
    put(mail / "example.org" / "alice", ".Junk", "a")
    put(mail / "example.com" / "alice" / "Maildir", "", "b")
    put(mail / "example.org" / "spam", "", "c")
    (mail / "example.org" / "new").mkdir()
    (mail / "example.org" / "broken").mkdir()
    os.mkfifo(mail / "example.org" / "broken" / "fifo")
    (mail / "example.com" / "notes").mkdir()
    (mail / "example.com" / "notes" / "notes.txt").write_text("milk")
    (tmp_path / "config").write_text(f"mailboxes: {{maildirs: '{mail}/%d/%n'}}")
    output = train("--all-users", "--config", tmp_path / "config", user=None, status=1)
    assert "notes@example.com: " in output and "1 not a regular file" in output
    assert labels_in(state) == {"a": True}
    assert labels_in(state, "alice@example.com") == {"b": False}
    assert labels_in(state, "spam@example.org") == {"c": False}
