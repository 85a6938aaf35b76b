"""Other machines as a station's file names them: by an address, with the password kept apart."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias
from urllib.parse import quote, unquote

from darkloom.addresses import Address
from darkloom.errors import DarkloomError
from darkloom.live.regions import Record

LEFT_OUT = "..."
"""At the end of an address, all of which is kept as its password."""
VARIABLE = r"[A-Z_][A-Z0-9_]{0,99}"
"""In capitals, so that a password that is typed in its place is seldom taken for one."""
LONGEST_USER = 15
"""A longer name may be a token, as ThingsBoard's and flespi's are."""

_CAMERA_WORDS = (
    *("action", "amp", "av", "axis", "bin", "cam", "camera", "cgi", "ch", "channel", "channels"),
    *("feed", "fps", "h264", "h265", "isapi", "jpeg", "live", "main", "media", "mjpeg", "mjpg"),
    *("onvif", "play", "preview", "profile", "realmonitor", "resolution", "sdp", "smp", "stream"),
    *("streaming", "sub", "subtype", "unicast", "video", "videocodec"),
)
_KNOWN_WORD = re.compile(rf"({'|'.join(_CAMERA_WORDS)}){{0,2}}[0-9]{{0,3}}|[0-9]+x[0-9]+", re.I)
_ESCAPES = "In a password, write # / ? as %23 %2F %3F"


class Remote(Record, frozen=True):
    address: str
    password_variable: str = ""
    """Names the password, in the environment and in the keyring. Empty if there is none."""

    @property
    def name(self) -> str:
        """All that may be shown."""
        return self._parts().name.replace(LEFT_OUT, "…")

    @property
    def is_whole(self) -> bool:
        """Whether all of its address is kept as its password."""
        return self.address.endswith(LEFT_OUT)

    def check(self, schemes: Sequence[str]) -> None:
        try:
            parts = Address.parse(self.address, schemes)
        except DarkloomError as error:
            raise ValueError(str(error).rstrip(".")) from None
        if parts.login.partition(":")[2] or not parts.is_clear:
            # Nor could we say where it leads, when we ask whether it may be contacted.
            advice = "Name a variable that holds it in password_variable, and write any other @"
            raise ValueError(f"The address seems to have a password in it. {advice} as %40")
        if not (parts.endpoint or (parts.host, parts.rest) == (LEFT_OUT, "")):
            raise ValueError("The address needs a host’s name, and any port from 1 to 65535")
        if self.password_variable and not re.fullmatch(VARIABLE, self.password_variable):
            meaning = "the name of a variable, in capitals, such as DOOR_PASSWORD"
            raise ValueError(f"password_variable is {meaning}")
        if self.is_whole and not self.password_variable:
            raise ValueError(f"An address that ends in {LEFT_OUT} needs a password_variable")

    def with_password(self, passwords: "Passwords") -> str:
        """The address to use, which must be neither shown nor stored."""
        parts = self._parts()
        if not self.password_variable:
            return parts.whole
        secret = passwords(self)
        if not self.is_whole:
            user = parts.login.partition(":")[0]
            escaped = quote(secret, safe="", errors="surrogateescape")
            return replace(parts, login=f"{user}:{escaped}").whole
        wrong = f"{self.password_variable} must hold the whole address, at {self.name}."
        try:
            whole = Address.parse(secret, [parts.scheme])
        except DarkloomError:
            raise DarkloomError(wrong) from None
        if not whole.endpoint or (parts.host != LEFT_OUT and whole.endpoint != parts.endpoint):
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
    what = "address" if remote.is_whole else "password"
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
    if not parts.endpoint:
        advice = f" {_ESCAPES}." if "@" in parts.rest else ""
        raise DarkloomError(
            f"The address needs a host’s name, and any port from 1 to 65535.{advice}"
        )
    if not parts.is_clear:
        return f"{parts.scheme}://{LEFT_OUT}", parts.whole
    secret = password or unquote(own)
    if len(user) > LONGEST_USER or not _is_plain(parts.rest) or "\ufffd" in secret:
        return f"{parts.name}/{LEFT_OUT}", parts.whole
    return replace(parts, login=user).whole, secret


def _is_plain(rest: str) -> bool:
    """Cameras and chat services put keys of any length into paths and queries, under any name.

    So only the words of cameras' usual paths are known to be no secret.
    """
    words = re.split("[/?&=._-]", rest)
    return not rest.endswith(LEFT_OUT) and all(map(_KNOWN_WORD.fullmatch, words))
