"""The two executables. Each command is a module here with `add_arguments(parser)` and `run(arguments)`.

Only the chosen command's module is imported, so that no command pays for another's libraries.
"""

import argparse
import gc
import io
import os
import sys
from importlib import import_module

from spamd import __version__
from spamd.cli.terminal import printable
from spamd.errors import SpamdError

RARE_COLLECTIONS = 100_000  # for gc.set_threshold: bulk work makes few cycles, and the search slows imports

COMMANDS = {
    "serve": "run the daemon",
    "scan": "score messages from files, folders or stdin",
    "explain": "show why a message gets its score",
    "quarantine": "list, show, release or delete held mail",
    "lists": "show or change allow and deny entries",
    "link": "print a link that signs in to the web page",
    "digest": "mail each user a list of their newly held mail",
    "doctor": "check the installation and say how to fix it",
    "files": "write out the shipped conf/ and systemd/ files",
    "store": "back up, restore, export or rebuild the store",
    "eval": "measure accuracy on labelled mail",
    "reproduce": "run the experiments of the two papers",
}


def filter_main() -> int:
    parser = argparse.ArgumentParser(prog="spamd-filter", description="A spam filter that learns.")
    parser.add_argument("--version", action="version", version=f"spamd-filter {__version__}")
    _add_common_arguments(parser, default=None)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    chosen = _chosen_command(sys.argv[1:])
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary.capitalize() + ".")
        if name == chosen:
            _load_command(name, command)
    return _run(parser)


def train_main() -> int:
    parser = argparse.ArgumentParser(prog="spamd-train", description="Teach the spam filter from mail.")
    parser.set_defaults(config=None, state=None)
    _load_command("train", parser)
    return _run(parser)


def _chosen_command(words: list[str]) -> str | None:
    common = argparse.ArgumentParser(add_help=False)
    _add_common_arguments(common, default=None)
    return next((word for word in common.parse_known_args(words)[1] if word in COMMANDS), None)


def _load_command(name: str, parser: argparse.ArgumentParser) -> None:
    module = import_module(f"spamd.cli.{name}")
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    _add_common_arguments_throughout(parser)


def _add_common_arguments_throughout(parser: argparse.ArgumentParser) -> None:
    """They may stand before or after any subcommand."""
    _add_common_arguments(parser, default=argparse.SUPPRESS)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for subcommand in set(action.choices.values()):
                _add_common_arguments_throughout(subcommand)


def _add_common_arguments(parser: argparse.ArgumentParser, default: str | None) -> None:
    parser.add_argument("--config", metavar="FILE", default=default, help="the YAML settings file")
    parser.add_argument("--state", metavar="DIR", default=default, help="the folder of the store and models")


def _run(parser: argparse.ArgumentParser) -> int:
    arguments = parser.parse_args()
    # Our matrices are small: BLAS threads only spin, and they do not survive a fork.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # mail has letters that the locale may lack
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except SpamdError as error:
        _complain(parser, error)
        return error.exit_status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains at exit
        return 141
    except OSError as error:
        _complain(parser, error)
        return 1
    gc.freeze()  # or Python looks for cycles among all its modules on the way out
    return status


def _complain(parser: argparse.ArgumentParser, error: Exception) -> None:
    """It may name a file, and a file's name may come from a message's subject."""
    print(*map(printable, f"{parser.prog}: {error}".split("\n")), sep="\n", file=sys.stderr)
