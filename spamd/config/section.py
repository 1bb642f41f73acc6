"""The base of every group of settings."""

from msgspec import Struct


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A `__post_init__` that raises ValueError refuses the file, with the key's path added."""
