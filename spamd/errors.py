"""Errors whose text is written for the person who runs the command."""


class SpamdError(Exception):
    """A failure that will repeat until someone changes the input."""

    exit_status = 1


class ConfigError(SpamdError):
    exit_status = 78  # EX_CONFIG


class TemporaryError(SpamdError):
    """A failure that may pass by itself: a busy or unreachable store, a full disk."""

    exit_status = 75  # EX_TEMPFAIL
