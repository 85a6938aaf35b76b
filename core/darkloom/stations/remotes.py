"""Other machines as a station's file names them: by an address, with the password kept apart."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias
from urllib.parse import quote, unquote, urlsplit

from darkloom.addresses import Address
from darkloom.errors import DarkloomError
from darkloom.live.regions import Record

LEFT_OUT = "..."
"""At the end of an address, all of which is kept as its password."""
VARIABLE = r"[A-Za-z_][A-Za-z0-9_]{0,99}"

_PLAIN_OPTION = r"(channel|subtype|stream|profile|camera|resolution|fps|videocodec|action)=\w{1,12}"
_PLAIN_REST = re.compile(rf"(/[\w.-]{{0,15}})*(\?{_PLAIN_OPTION}(&{_PLAIN_OPTION})*)?", re.I)
"""Cameras and chat services put keys into paths and queries, under any name or none."""


class Remote(Record, frozen=True):
    address: str
    password_variable: str = ""
    """Names the password, in the environment and in the keyring. Empty if there is none."""

    @property
    def name(self) -> str:
        """All that may be shown."""
        return self._parts().name.replace(LEFT_OUT, "…")

    def check(self, schemes: Sequence[str]) -> None:
        try:
            parts = Address.parse(self.address, schemes)
        except DarkloomError as error:
            raise ValueError(str(error).rstrip(".")) from None
        if parts.login.partition(":")[2] or not _has_sound_port(parts):
            advice = "Take it out, and name a variable that holds it in password_variable"
            raise ValueError(f"The address has a password in it, or a wrong port. {advice}")
        if self.password_variable and not re.fullmatch(VARIABLE, self.password_variable):
            raise ValueError("password_variable is the name of a variable, such as DOOR_PASSWORD")
        if self.address.endswith(LEFT_OUT) and not self.password_variable:
            raise ValueError(f"An address that ends in {LEFT_OUT} needs a password_variable")

    def with_password(self, passwords: "Passwords") -> str:
        """The address to use, which must be neither shown nor stored."""
        parts = self._parts()
        if not self.password_variable:
            return parts.whole
        secret = passwords(self)
        if not self.address.endswith(LEFT_OUT):
            user = parts.login.partition(":")[0]
            escaped = quote(secret, safe="", errors="surrogateescape")
            return replace(parts, login=f"{user}:{escaped}").whole
        wrong = f"{self.password_variable} must hold the whole address, at {self.name}."
        try:
            whole = Address.parse(secret, [parts.scheme])
        except DarkloomError:
            raise DarkloomError(wrong) from None
        if parts.host != LEFT_OUT and whole.host.lower() != parts.host.lower():
            raise DarkloomError(wrong)
        return whole.whole

    def _parts(self) -> Address:
        return Address.parse(self.address, [self.address.strip().partition(":")[0].lower()])


Passwords: TypeAlias = Callable[[Remote], str]
"""Raises `MissingPassword`."""


class MissingPassword(DarkloomError):
    def __init__(self, message: str, remote: Remote) -> None:
        super().__init__(message)
        self.remote = remote


def from_environment(remote: Remote) -> str:
    # A file of variables that was saved on Windows leaves its line's end on the value.
    if password := os.environ.get(remote.password_variable, "").rstrip("\r\n"):
        return password
    what = "address" if remote.address.endswith(LEFT_OUT) else "password"
    message = f"Set the environment variable {remote.password_variable} to the {what} for"
    raise MissingPassword(f"{message} {remote.name}.", remote)


def split_secret(typed: str, schemes: Sequence[str], password: str = "") -> tuple[str, str]:
    """An address that may be stored, and the secret, if any, that `with_password` puts back.

    `password` is one that was typed apart from the address.
    """
    parts = Address.parse(typed, schemes)
    user, _, own = parts.login.partition(":")
    if password:
        parts = replace(parts, login=f"{user}:{quote(password, safe='')}")
    if parts.is_clear and not _has_sound_port(parts):
        raise DarkloomError("After the host’s name and a colon comes a port, from 1 to 65535.")
    if not parts.is_clear:
        return f"{parts.scheme}://{LEFT_OUT}", parts.whole
    if not _PLAIN_REST.fullmatch(parts.rest) or parts.rest.endswith(LEFT_OUT):
        return f"{parts.name}/{LEFT_OUT}", parts.whole
    return replace(parts, login=user).whole, password or unquote(own)


def _has_sound_port(parts: Address) -> bool:
    """Or none. What is not a port may be the start of a password that has a slash in it."""
    try:
        return urlsplit(f"//{parts.host}").port != 0
    except ValueError:
        return False
