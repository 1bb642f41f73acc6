"""Where the store is, and whether this account may open it. Imports little, for quick commands."""

import argparse
import os
import pwd

from spamd.config.locate import SYSTEM_CONFIG, find_config, find_state


def state_folder(arguments: argparse.Namespace) -> str:
    config = find_config(arguments.config)
    configured = None
    # The system's file may hold a database password, and so be closed to ordinary users.
    if config and not arguments.state and (config != SYSTEM_CONFIG or os.access(config, os.R_OK)):
        from spamd.config.document import read_document

        configured = read_document(config).get("state")
    return find_state(arguments.state, configured if isinstance(configured, str) else None, config)


def may_open(state: str) -> bool:
    """Otherwise only the daemon can reach the store."""
    return (
        not os.path.exists(state) or os.geteuid() in (0, os.stat(state).st_uid) or os.access(state, os.W_OK)
    )


def chosen_user(arguments: argparse.Namespace) -> str:
    try:
        return str(arguments.user or pwd.getpwuid(os.geteuid()).pw_name)
    except KeyError:
        return str(os.geteuid())


def source_of(path: str, arguments: argparse.Namespace) -> str:
    """The name under which `--undo` finds a lesson again, from any working directory."""
    if arguments.source:
        return str(arguments.source.encode(errors="replace").decode())
    if path == "-" or path.startswith("-:"):
        return "stdin"
    return path if path.startswith(("imap://", "imaps://")) else source_of_path(path)


def source_of_path(path: str) -> str:
    """A file's name may be any bytes, and the ledger holds text."""
    return os.path.abspath(path).encode(errors="replace").decode()
