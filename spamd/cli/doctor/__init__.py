"""`spamd-filter doctor`: checks the installation, and gives the fix for each fault."""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterator

import msgspec

from spamd.cli.doctor import network, postfix, state
from spamd.cli.doctor.findings import Finding, Site, fail, ok, warn
from spamd.cli.terminal import printable
from spamd.config.loading import load_settings
from spamd.errors import SpamdError
from spamd.mailboxes.users import Users
from spamd.servers.routes import check_routes
from spamd.servers.web.wording import counted

CHECKS: dict[str, Callable[[Site], Iterator[Finding]]] = {
    "permissions": state.permissions,
    "store": state.store,
    "models": state.models,
    "training": state.training,
    "daemon": network.daemon,
    "resolver": network.resolver,
    "next hop": network.next_hop,
    "postfix": postfix.postfix,
    "web": network.web,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It sends no mail. The exit status is 1 if a check fails; warnings alone give 0."
    parser.add_argument("--json", action="store_true", help="print one JSON object for each finding")


def run(arguments: argparse.Namespace) -> int:
    levels: Counter[str] = Counter()
    for check, finding in _examine(arguments):
        levels[finding.level] += 1
        if arguments.json:
            print(json.dumps({"check": check, **msgspec.structs.asdict(finding)}))
            continue
        label = "FAIL" if finding.level == "fail" else finding.level
        print(f"{label:<5} {check:<12} {printable(finding.text)}", flush=True)
        if finding.fix:
            print(f"{'':<18} Fix: {printable(finding.fix)}", flush=True)
    if not arguments.json:
        print(f"\n{counted(levels['fail'], 'failure')}, {counted(levels['warn'], 'warning')}.")
    return int(levels["fail"] > 0)


def _examine(arguments: argparse.Namespace) -> Iterator[tuple[str, Finding]]:
    try:
        settings = load_settings(arguments.config, arguments.state)
        users = Users(settings)
        check_routes(settings)
    except SpamdError as error:
        yield "settings", fail(str(error), "correct that and run this again; the other checks depend on it")
        return
    yield "settings", ok(settings.file or "no file, so the defaults apply")
    for problem in users.problems:
        yield "settings", warn(problem, "correct it, or mail for that alias will not count as its mailbox's")
    if settings.daemon.shadow:
        yield "settings", warn("shadow mode only logs", "when the verdicts look right, remove daemon.shadow")
    site = Site.of(settings)
    for name, check in CHECKS.items():
        try:
            yield from ((name, finding) for finding in check(site))
        except (SpamdError, OSError) as error:
            yield name, fail(str(error), "mend any failure above first, and run this as root (sudo)")
