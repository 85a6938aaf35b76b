"""From what was typed for another machine to its address, its password, and the user's consent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from darkloom.addresses import Address
from darkloom.errors import DarkloomError
from darkloom.stations.consent import ConsentNeeded, Contact, agree, require_consent
from darkloom.stations.keychain import Keychain
from darkloom.stations.remotes import LEFT_OUT, VARIABLE, Remote, split_secret

TYPE_IT_ALL = "Type the whole address. What the dots stand for is kept as a password."


class RemoteKind(NamedTuple):
    name: str
    purpose: str
    """As a `Contact` has it."""
    schemes: Sequence[str]
    example: str


@dataclass(frozen=True)
class RemoteChange:
    """Only `settled` is slow: it reads the keyring and the user's settings."""

    kind: RemoteKind
    old: Remote | None
    address: str = field(repr=False)
    user: str = ""
    password: str = field(default="", repr=False)
    variable: str = ""

    @property
    def has_new_address(self) -> bool:
        return self.address != shown(self.old, self.kind)[0]

    @property
    def is_at_old_host(self) -> bool:
        """Only then may the old password, or its variable, be used. A port or scheme counts too."""
        if self.old is None or not self.has_new_address:
            return self.old is not None
        try:
            old, new = (
                Address.parse(it, self.kind.schemes) for it in (self.old.address, self.address)
            )
        except DarkloomError:
            return False
        return new.is_clear and old.name.lower() == new.name.lower() and not self.old.is_whole

    @property
    def brings_secret(self) -> bool:
        try:
            return bool(self._split(self.password)[1])
        except DarkloomError:
            return bool(self.password)

    def settled(self, station: Path, keychain: Keychain) -> "SettledRemote":
        if self.variable and not re.fullmatch(VARIABLE, self.variable):
            raise DarkloomError(
                "A variable’s name has capitals, digits and _, as in DOOR_PASSWORD."
            )
        address, secret = self._with_new_login(keychain) or self._with_old_password(keychain)
        if (secret or address.endswith(LEFT_OUT)) and not self.variable:
            raise DarkloomError("Name a variable for the password, such as DOOR_PASSWORD.")
        remote = Remote(address, self.variable)
        try:
            remote.check(self.kind.schemes)
        except ValueError as error:
            raise DarkloomError(f"{error}.") from None
        contact = Contact.of(self.kind.purpose, remote)
        return SettledRemote(remote, contact, self._is_agreed(station), secret)

    def _split(self, password: str) -> tuple[str, str]:
        if self.old and (self.address, self.user) == shown(self.old, self.kind) and not password:
            return self.old.address, ""
        if self.address.endswith(LEFT_OUT):
            raise DarkloomError(TYPE_IT_ALL)
        parts = Address.parse(self.address, self.kind.schemes)
        user, colon, own = parts.login.partition(":")
        login = (user or quote(self.user, safe="")) + colon + own
        return split_secret(replace(parts, login=login).whole, self.kind.schemes, password)

    def _with_new_login(self, keychain: Keychain) -> tuple[str, str] | None:
        """For an address that is kept whole, and has been given only another user or password."""
        old = self.old
        if not (old and old.is_whole) or self.has_new_address or not (self.user or self.password):
            return None
        if not (whole := keychain.kept(old)):
            raise DarkloomError(TYPE_IT_ALL)
        parts = Address.parse(whole, self.kind.schemes)
        user, colon, own = parts.login.partition(":")
        login = (quote(self.user, safe="") or user) + colon + own
        return split_secret(replace(parts, login=login).whole, self.kind.schemes, self.password)

    def _with_old_password(self, keychain: Keychain) -> tuple[str, str]:
        """The keyring files it under the address and the variable, so it must move with them."""
        old, (address, secret) = self.old, self._split(self.password)
        has_own = self.password or Address.parse(self.address, self.kind.schemes).login.count(":")
        if has_own or not (old and old.password_variable and self.variable and self.is_at_old_host):
            return address, secret
        if address == old.address:
            return address, "" if self.variable == old.password_variable else keychain.kept(old)
        if not (kept := keychain.kept(old)) and secret:
            raise DarkloomError("Type the password again, since it is kept with this address.")
        return self._split(kept)

    def _is_agreed(self, station: Path) -> bool:
        """Never to an address, or to a variable, that was merely there in someone else's file."""
        if not (self.old and self.is_at_old_host):
            return True
        try:
            require_consent(station, [Contact.of(self.kind.purpose, self.old)])
        except ConsentNeeded:
            is_inherited = self.variable and self.variable == self.old.password_variable
            return self.has_new_address and not is_inherited
        return True


@dataclass(frozen=True)
class SettledRemote:
    remote: Remote
    contact: Contact
    is_agreed: bool
    secret: str = field(repr=False)
    """Empty if there is none to store."""

    def store(self, station: Path, keychain: Keychain) -> bool:
        """False if its password will be forgotten when the window closes."""
        agree(station, [self.contact] if self.is_agreed else [])
        return not self.secret or keychain.keep(self.remote, self.secret)


def shown(remote: Remote | None, kind: RemoteKind) -> tuple[str, str]:
    """Its address and its user, for a field each."""
    if remote is None:
        return "", ""
    parts = Address.parse(remote.address, kind.schemes)
    return replace(parts, login="").whole, unquote(parts.login.partition(":")[0])
