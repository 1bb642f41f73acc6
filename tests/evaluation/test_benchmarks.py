"""The benchmarks' own tools: a fault in one of them would give a wrong figure without a sign."""

import random
import socket
import subprocess
import sys

import pytest

from benchmarks import clients, generated
from benchmarks.common import load, show
from benchmarks.disguises import DISGUISES, near_copy
from benchmarks.meters import cpu_seconds
from benchmarks.peers import PEERS, spamc_check
from spamd.config.settings import Settings
from spamd.message.identity import identify
from spamd.message.reader import MessageReader
from tests.support import mail
from tests.support.daemon import Daemon

read = MessageReader(Settings()).read


@pytest.mark.parametrize("peer", PEERS.values())
def test_no_other_filter_starts_where_there_is_a_network(peer, monkeypatch):
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0")])
    monkeypatch.setattr(peer, "start", lambda _: pytest.fail("it started"))
    with pytest.raises(SystemExit, match="nothing but loopback"), peer():
        pass


def test_old_verdicts_are_removed_from_the_header_alone(tmp_path):
    (tmp_path / "index").write_text("spam 1")
    (tmp_path / "1").write_bytes(b"From a 1\nX-Spam-Status: Yes,\n\ttests=A\nSubject: b\n\nX-Spam-Flag: c\n")
    assert load(tmp_path, ".")[0].read() == b"Subject: b\n\nX-Spam-Flag: c\n"


def test_a_figure_is_held_against_its_target(capsys):
    for figure, target in [(2, "<= 2"), (2.1, "<= 2"), (1.9, ">= 2"), (float("nan"), ">= 0")]:
        show("x", figure, target)
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ["met", *["MISSED"] * 3]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("4 KB of hidden ham", '<div style="display:none">agenda</div><html><body>buy pills'),
        ("1 KB of appended ham", "buy pills http://example.net/pills\n\n\nagenda"),
        ("words split by a dot", "buy pi.lls http://example.net/pills"),
        ("words split by HTML", "buy pi<b></b>lls"),
        ("zero-width letters", "buy p\u200bi\u200bl\u200bl\u200bs http"),
        ("look-alike letters", "buy \u0440\u0456lls http"),
    ],
)
def test_disguises(name, expected):
    disguised = DISGUISES[name](mail.compose("buy pills http://example.net/pills"), "agenda")
    assert expected.encode() in disguised
    assert read(disguised).text.startswith("buy ")


def test_copies_are_other_messages_with_nearly_the_same_words():
    raw = mail.spam(1)
    copies = [read(each) for each in (raw, near_copy(raw, random.Random(0)), generated.distinct(raw, 1))]
    assert len({identify(copy) for copy in copies}) == 3
    original, near, repeated = (copy.text.split() for copy in copies)
    assert repeated == original
    assert 70 <= sum(a == b for a, b in zip(original, near, strict=False)) < 80


def test_cpu_counts_living_and_finished_children():
    burn = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True)\ninput()"
    command = [sys.executable, "-c", burn]
    twice = f"import subprocess\nfor line in b'\\n', None: subprocess.run({command}, input=line)"
    with subprocess.Popen(
        [sys.executable, "-c", twice], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        parent.stdout.readline()
        parent.stdout.readline()
        spent = cpu_seconds([parent.pid])
        parent.communicate(b"\n")
    assert spent >= 0.38


def test_the_clients_hand_over_the_whole_message(tmp_path):
    raw = generated.plain(100_000) + mail.GTUBE.encode()  # past the first chunk
    with Daemon(tmp_path, "milter", "spamc") as daemon:
        assert b"X-Spam-Flag" in clients.milter(daemon.ports["milter"], raw)
        assert b"X-Spam-Flag" not in clients.milter(daemon.ports["milter"], mail.ham(1))
        assert spamc_check(daemon.ports["spamc"], raw, "user@example.org") == 1000
