"""Which machines this user has allowed a folder's stations to contact.

The record is in the user's settings, since a project from someone else could bring its own.
"""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

from darkloom.errors import DarkloomError
from darkloom.files import make_folder, write_bytes
from darkloom.stations.remotes import Remote
from darkloom.wording import listed


class Contact(NamedTuple):
    purpose: str
    """As in: send events to."""
    name: str
    address: str
    password_variable: str = ""

    @classmethod
    def of(cls, purpose: str, remote: Remote) -> "Contact":
        return cls(purpose, remote.name, remote.address, remote.password_variable)

    def describe(self) -> str:
        secret = f", with what is in {self.password_variable}" if self.password_variable else ""
        return f"{self.purpose} {self.name}{secret}"


class ConsentNeeded(DarkloomError):
    def __init__(self, station: Path, contacts: Sequence[Contact]) -> None:
        deeds = listed([it.describe() for it in contacts])
        super().__init__(f"The station “{station.stem}” would {deeds}.")
        self.contacts = contacts


def agree(station: Path, contacts: Iterable[Contact]) -> None:
    for contact in contacts:
        make_folder((mark := _mark(station, contact)).parent)
        write_bytes(mark, b"")


def require_consent(station: Path, contacts: Iterable[Contact]) -> None:
    if unknown := [it for it in contacts if not _mark(station, it).exists()]:
        raise ConsentNeeded(station, unknown)


def _mark(station: Path, contact: Contact) -> Path:
    what = ascii((str(station.parent.resolve()), *contact))
    folder = platformdirs.user_config_path("darkloom", appauthor=False) / "agreed"
    return folder / hashlib.sha256(what.encode()).hexdigest()
