"""`spamd-filter scan`: one line a message."""

import argparse
import asyncio
import json
import sys

from spamd.cli.scoring import open_pipeline
from spamd.cli.terminal import printable
from spamd.errors import SpamdError
from spamd.mailboxes.sources import Skipped, read_path
from spamd.pipeline import Pipeline
from spamd.records import Envelope, Mail, Verdict
from spamd.verdict.headers import names_of_tests, shown_score


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        default=["-"],
        metavar="PATH",
        help="a file, folder, Maildir or mbox (default: stdin)",
    )
    parser.add_argument("--user", default="", help="score for this user (default: one who has never trained)")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")


def run(arguments: argparse.Namespace) -> int:
    with open_pipeline(arguments, words=0) as pipeline:
        return asyncio.run(_scan(pipeline, arguments))


async def _scan(pipeline: Pipeline, arguments: argparse.Namespace) -> int:
    """Goes on past what cannot be read, and says so in its exit status."""
    envelope = Envelope((arguments.user,))
    line = _json_line if arguments.json else _text_line
    status = 0
    for path in arguments.paths:
        try:
            for stored in read_path(path):
                if isinstance(stored, Skipped):
                    print(
                        printable(f"spamd-filter: skipped {stored.source}: {stored.reason}"), file=sys.stderr
                    )
                else:
                    scan = await pipeline.scan(Mail(envelope, stored.raw))
                    sys.stdout.write(line(stored.source, scan.verdicts[0]))
        except SpamdError as error:
            print(printable(f"spamd-filter: {error}"), file=sys.stderr)
            status = error.exit_status
    return status


def _text_line(source: str, verdict: Verdict) -> str:
    label = "spam" if verdict.spam else "ham"
    return f"{label:4} {shown_score(verdict):6.1f}  {verdict.action:10} {printable(source)}\n"


def _json_line(source: str, verdict: Verdict) -> str:
    score = round(verdict.score, 3)
    result = {
        "source": source,
        "score": score
        if (score >= verdict.threshold) == (verdict.score >= verdict.threshold)
        else verdict.score,
        "spam": verdict.spam,
        "action": verdict.action,
        "threshold": verdict.threshold,
        "trained": verdict.opinion is not None,
        "tests": names_of_tests(verdict),
    }
    return json.dumps(result) + "\n"
