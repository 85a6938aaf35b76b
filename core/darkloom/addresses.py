"""Taking a network address apart, so that no password in it is shown or stored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from darkloom.errors import DarkloomError
from darkloom.wording import listed


@dataclass(frozen=True)
class Address:
    """All as typed, with any percent escapes."""

    scheme: str
    login: str = field(repr=False)
    """What stands before the @, if there is one."""
    host: str = field(repr=False)
    """With any port."""
    rest: str = field(repr=False)

    @classmethod
    def parse(cls, text: str, schemes: Sequence[str]) -> Self:
        scheme, _, after = text.strip().partition("://")
        authority = re.split("[/?#]", after)[0]
        if scheme.lower() not in schemes or not authority or not after.isprintable():
            starts = listed([f"{it}://" for it in schemes], "or")
            raise DarkloomError(f"The address must start with {starts}.")
        login, _, host = authority.rpartition("@")
        return cls(scheme.lower(), login, host, after[len(authority) :])

    @property
    def whole(self) -> str:
        return f"{self.scheme}://{self.login}{'@' if self.login else ''}{self.host}{self.rest}"

    @property
    def is_clear(self) -> bool:
        """With an @ further on, what looks like the host may be the start of a password."""
        return "@" not in self.rest and bool(re.fullmatch(r"[\w.:\[\]-]+", self.host))

    @property
    def endpoint(self) -> tuple[str, int | None] | None:
        """The host's name and any port. None if they are not that, as in `user:pa/ss@host`."""
        try:
            parts = urlsplit(f"//{self.host}")
            name, port = parts.hostname, parts.port
            return (name, port) if name and name.encode("idna") and port != 0 else None
        except ValueError:  # Its message quotes them.
            return None

    @property
    def name(self) -> str:
        """All that may be shown: a password can be anywhere after the scheme."""
        return f"{self.scheme}://{self.host if self.is_clear else '…'}"


def is_mistyped_address(text: str) -> bool:
    """Like `admin:password@camera/live`, which an error about a missing file would repeat."""
    return "://" not in text and bool(re.match(r"(?![A-Za-z]:[\\/]|[./~\\])[^:]*:.*@", text))
