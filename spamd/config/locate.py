"""Where the settings file and the state folder are. Imports little, for the sake of quick commands."""

import os

SYSTEM_CONFIG = "/etc/spamd-filter/spamd-filter.yaml"
CONTROL_SOCKET = "control.sock"


def _user_folder(variable: str, fallback: str) -> str:
    return os.path.join(os.environ.get(variable) or os.path.expanduser(fallback), "spamd-filter")


def find_config(flag: str | None) -> str | None:
    """The flag, then $SPAMD_FILTER_CONFIG, then the user's file, then the system's."""
    if named := flag or os.environ.get("SPAMD_FILTER_CONFIG"):
        return named
    personal = os.path.join(_user_folder("XDG_CONFIG_HOME", "~/.config"), "spamd-filter.yaml")
    return next((path for path in (personal, SYSTEM_CONFIG) if os.path.exists(path)), None)


def is_system_config(path: str | None) -> bool:
    return path is not None and os.path.realpath(path) == os.path.realpath(SYSTEM_CONFIG)


def find_state(flag: str | None, configured: str | None, config_file: str | None) -> str:
    if flag:
        return os.path.abspath(flag)
    if configured:
        return beside(config_file, configured)
    if is_system_config(config_file):
        return "/var/lib/spamd-filter"
    return _user_folder("XDG_STATE_HOME", "~/.local/state")


def beside(config_file: str | None, path: str) -> str:
    """A path in the settings file is relative to that file, wherever the command was started."""
    return os.path.abspath(os.path.join(os.path.dirname(config_file or ""), os.path.expanduser(path)))
