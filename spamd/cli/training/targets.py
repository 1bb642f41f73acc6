"""Where lessons go: into the store, or to the daemon if this account may not open the store."""

import os
from contextlib import suppress
from hashlib import sha256
from typing import TYPE_CHECKING

import msgspec

from spamd.cli.training.report import Progress
from spamd.cli.training.spool import Taught
from spamd.config.locate import find_state
from spamd.config.settings import Settings
from spamd.errors import TemporaryError
from spamd.mailboxes.users import Users
from spamd.message.identity import identify
from spamd.message.reader import MessageReader
from spamd.records import Message
from spamd.servers.control import Control, NoDaemon
from spamd.store.files import make_state_folder, replace_file
from spamd.store.ledger import Counts, Label
from spamd.store.store import Store
from spamd.training import Trainer

if TYPE_CHECKING:
    from spamd.models.review import Readiness


class StoreTarget:
    batch = 500  # a commit each; the daemon's own lessons wait no longer than one takes

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.users = Users(settings)
        self.store = Store(settings)
        self.name = self.store.name
        self._trainer = Trainer(settings, self.store)
        self._decoder = msgspec.msgpack.Decoder(Label)

    def mailbox(self, user: str) -> str:
        return self.users.mailbox(user)

    def pack(self, raw: bytes, spam: bool | None, source: str) -> tuple[Label, bytes]:
        label = self._trainer.label(raw, spam, source)
        return label, msgspec.msgpack.encode(label)

    def teach(self, mailbox: str, batch: list[Taught]) -> list[str]:
        return list(self._trainer.teach(mailbox, [self._decoder.decode(packed) for _, packed in batch]))

    def note_sent(self, mailbox: str, messages: list[Message]) -> int:
        from spamd.checks.correspondents import note_sent

        note_sent(self.store, mailbox, messages)
        return len(messages)

    def position(self, mailbox: str, source: str) -> bytes | None:
        return self.store.cursors.get(mailbox, source)

    def save_position(self, mailbox: str, source: str, position: bytes) -> None:
        self.store.cursors.put(mailbox, source, position)

    def finish(self, mailbox: str | None, progress: Progress) -> "Readiness":
        from spamd.models.keeper import Keeper

        keeper = Keeper(self.settings, self.store)
        keeper.finish(progress.building)
        progress.clear()
        return keeper.readiness()

    def close(self) -> None:
        self.store.close()


class Status(msgspec.Struct, frozen=True):
    mailbox: str
    counts: Counts
    readiness: msgspec.Raw


class DaemonTarget:
    """The daemon checks who may train whom. What has been read is noted in the caller's own state folder."""

    batch = 20

    def __init__(self, state: str) -> None:
        self.settings = Settings()
        self.name = f"{state}, through the daemon"
        self._state = state
        self._control = Control.of_state(state)
        self._reader = MessageReader(self.settings)

    def status(self, user: str | None) -> Status:
        try:
            return msgspec.json.decode(self._control.status(user), type=Status)
        except NoDaemon as error:
            raise TemporaryError(f"{error}, and only its owner or root may open {self._state}") from None

    def mailbox(self, user: str | None) -> str:
        return self.status(user).mailbox

    def pack(self, raw: bytes, spam: bool | None, source: str) -> tuple[Label, bytes]:
        message = self._reader.read(raw)
        return Label(identify(message), message, spam, source), msgspec.msgpack.encode((source, raw))

    def teach(self, mailbox: str, batch: list[Taught]) -> list[str]:
        lessons = [(spam, msgspec.msgpack.decode(packed)) for spam, packed in batch]
        return [self._control.tell(mailbox, raw, spam, source)[0] for spam, (source, raw) in lessons]

    def note_sent(self, mailbox: str, messages: list[Message]) -> int:
        """The daemon learns correspondents from outgoing mail itself."""
        return 0

    def position(self, mailbox: str, source: str) -> bytes | None:
        with suppress(FileNotFoundError), open(self._position_file(mailbox, source), "rb") as file:
            return file.read()
        return None

    def save_position(self, mailbox: str, source: str, position: bytes) -> None:
        path = self._position_file(mailbox, source)
        make_state_folder(os.path.dirname(path))
        replace_file(path, position)

    def _position_file(self, mailbox: str, source: str) -> str:
        name = sha256(os.fsencode(f"{self._state} {mailbox} {source}")).hexdigest()
        return os.path.join(find_state(None, None, None) + "-positions", name)

    def finish(self, mailbox: str | None, progress: Progress) -> "Readiness":
        from spamd.models.review import Readiness

        progress.clear()
        return msgspec.json.decode(self.status(mailbox).readiness, type=Readiness)

    def close(self) -> None:
        """Each request has a connection of its own."""


Target = StoreTarget | DaemonTarget
