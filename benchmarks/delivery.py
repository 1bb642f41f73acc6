"""The whole way: train from Maildirs, and send mail through a private Postfix and the milter."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import show
from tests.support.daemon import Daemon
from tests.support.mail import write_maildir
from tests.support.postfix import Postfix
from tests.support.sink import Sink


def through_postfix(runs):
    """train on 3,000 of `spamassassin`, and send the other 1,000 through a private Postfix"""
    samples = runs.load("spamassassin")
    earlier, later = samples[: len(samples) * 3 // 4], samples[len(samples) * 3 // 4 :]
    sent = {f"sender{number}@example.net": sample for number, sample in enumerate(later)}
    with TemporaryDirectory() as folder, Daemon(folder, "milter") as daemon, Sink() as sink:
        ham, spam = (
            write_maildir(Path(folder, name), [each.read() for each in earlier if each.spam == wanted])
            for name, wanted in (("ham", False), ("spam", True))
        )
        daemon.train("--user", earlier[0].user, "--ham", ham, "--spam", spam)
        main = f"smtpd_milters = {daemon.address('milter')}\nmilter_default_action = tempfail"
        with redirect_stdout(io.StringIO()), Postfix(sink.port, main) as postfix:  # it prints its log
            for sender, sample in sent.items():
                postfix.send(sample.read(), [sample.user], sender, client="192.0.2.1")
            postfix.wait_until_empty(300)
    arrived = {delivery.sender: delivery.header("X-Spam-Status") or "" for delivery in sink.deliveries}
    verdicts = [(sent[sender].spam, status.partition(",")[0]) for sender, status in arrived.items()]
    unscanned = sum(verdict not in ("Yes", "No") for _, verdict in verdicts)
    spams = sum(sample.spam for sample in later)
    show("messages lost", len(sent) - len(arrived), "<= 0", f"of {len(sent)}")
    show("messages without a verdict", unscanned, "<= 0")
    show("ham tagged", verdicts.count((False, "Yes")), "<= 2", f"of {len(later) - spams}")
    show("spam missed", verdicts.count((True, "No")), "<= 25", f"of {spams}")
