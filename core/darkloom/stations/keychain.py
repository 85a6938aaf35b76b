"""The window's passwords, in the system's keyring."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from darkloom.stations.remotes import MissingPassword, Remote, from_environment

SERVICE = "Darkloom"

log = logging.getLogger(__name__)


class Keychain:
    """Any call may wait for the user to unlock the keyring, so make it off the window's thread.

    A password is filed under its address, so that no station can have it sent elsewhere.
    """

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def __call__(self, remote: Remote) -> str:
        try:
            return self.kept(remote) or from_environment(remote)
        except MissingPassword:
            raise MissingPassword(f"The password for {remote.name} is not known.", remote) from None

    def kept(self, remote: Remote) -> str:
        """What was given to `keep`, and never what is in the environment. Empty if unknown."""
        if (key := _key(remote)) not in self._known and (password := _read(key)):
            self._known.setdefault(key, password)
        return self._known.get(key, "")

    def keep(self, remote: Remote, password: str) -> bool:
        """False if there is no keyring to be had. It is then known until the window closes."""
        self._known[key := _key(remote)] = password
        with _surviving():
            import keyring

            keyring.set_password(SERVICE, key, password)
            # A keyring that is switched off, and KWallet, drop a password without a word.
            return _read(key) == password
        return False


def new_variable(purpose: str) -> str:
    """Unlike any other, since two addresses may differ only in what is left out of them."""
    return f"DARKLOOM_{purpose.upper()}_{secrets.token_hex(3).upper()}"


def _key(remote: Remote) -> str:
    return f"{remote.address} {remote.password_variable}"


def _read(key: str) -> str:
    with _surviving():
        import keyring

        return keyring.get_password(SERVICE, key) or ""
    return ""


@contextmanager
def _surviving() -> Iterator[None]:
    """Beside `KeyringError`, back ends let through the errors of D-Bus, GLib and Windows."""
    try:
        yield
    except Exception as error:
        # Only its type, since its message could quote the password.
        log.info("The keyring cannot be used: %s", type(error).__name__)
