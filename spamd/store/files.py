"""Files in the state folder: private to its owner, whoever runs the command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spamd.errors import SpamdError


def make_state_folder(state: str) -> None:
    try:
        os.makedirs(state, mode=0o700, exist_ok=True)
    except OSError as error:
        raise SpamdError(f"cannot make the state folder {state}: {error.strerror}") from None


@contextmanager
def as_owner(folder: str) -> Iterator[None]:
    """Lets root act as the folder's owner, so that `sudo` leaves nothing that the daemon cannot open.

    Import nothing inside it: the owner may be unable to read root's Python.
    """
    owner = os.stat(folder)
    if os.geteuid() != 0 or owner.st_uid == 0:
        yield
        return
    group = os.getegid()
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)


def open_private(path: str, flags: int = os.O_RDWR | os.O_CREAT) -> int:
    with as_owner(os.path.dirname(path)):
        return os.open(path, flags, 0o600)


def replace_file(path: str, content: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    temporary = f"{path}.{os.getpid()}.new"
    try:
        with open(open_private(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "wb") as file:
            file.write(content)
        os.replace(temporary, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
