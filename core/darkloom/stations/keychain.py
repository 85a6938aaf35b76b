"""The window's passwords, in the system's keyring."""

import secrets
from contextlib import suppress

import keyring
from keyring.errors import KeyringError

from darkloom.stations.remotes import MissingPassword, Remote, from_environment

SERVICE = "Darkloom"


class Keychain:
    """Any call may wait for the user to unlock the keyring, so make it off the window's thread.

    A password is filed under its address, so that no station can have it sent elsewhere.
    """

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def __call__(self, remote: Remote) -> str:
        key = _key(remote)
        with suppress(KeyringError):
            if password := self._known.get(key) or keyring.get_password(SERVICE, key):
                return self._known.setdefault(key, password)
        try:
            return from_environment(remote)
        except MissingPassword:
            raise MissingPassword(f"The password for {remote.name} is not known.", remote) from None

    def keep(self, remote: Remote, password: str) -> bool:
        """False if there is no keyring to be had. It is then known until the window closes."""
        self._known[_key(remote)] = password
        try:
            keyring.set_password(SERVICE, _key(remote), password)
        except KeyringError:
            return False
        return True


def new_variable(purpose: str) -> str:
    """Unlike any other, since two addresses may differ only in what is left out of them."""
    return f"DARKLOOM_{purpose.upper()}_{secrets.token_hex(3).upper()}"


def _key(remote: Remote) -> str:
    return f"{remote.address} {remote.password_variable}"
