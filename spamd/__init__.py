"""A spam filter daemon."""

__version__ = "0.1.0"
