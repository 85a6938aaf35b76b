"""Connecting a station to its webhook and its broker."""

import re
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from darkloom.errors import FileError
from darkloom.files import file_errors, make_folder
from darkloom.stations.consent import require_consent
from darkloom.stations.events import Event, StationState
from darkloom.stations.outputs.delivery import Delivery, DeliveryStatus, Receiver
from darkloom.stations.outputs.outbox import Outbox
from darkloom.stations.remotes import Passwords
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Kind

LOCK_PATIENCE_S = 6.0
"""For the same station to finish stopping."""


class Connector(NamedTuple):
    name: str
    kinds: Sequence[Kind]
    connect: Callable[[], Receiver]
    destination: tuple[str, ...]
    """While this is the same, a connection may stay."""


class _Link(NamedTuple):
    connector: Connector
    outbox: Outbox
    delivery: Delivery


class Receivers:
    """A station's webhook and broker. One thread at a time may use it, and any read `statuses`."""

    def __init__(
        self, folder: Path, passwords: Passwords, state: Callable[[], StationState | None]
    ) -> None:
        self._folder, self._passwords, self._state = folder, passwords, state
        self._links: dict[str, _Link] = {}
        self._held, self._outboxes = ExitStack(), folder

    @property
    def statuses(self) -> list[DeliveryStatus]:
        return [it.delivery.status for it in self._links.values()]

    def use(self, saved: SavedStation, limit_bytes: int, patience_s: float) -> None:
        """Those that have not changed stay connected, and so never say that they are offline."""
        wanted = connectors(saved, self._passwords, self._state) if saved.output_contacts else []
        if wanted and not self._links:
            self._outboxes = self._held.enter_context(own_outboxes(saved, self._folder))
        destinations = [it.destination for it in wanted]
        gone = [k for k, it in self._links.items() if it.connector.destination not in destinations]
        self._disconnect(gone, time.monotonic() + patience_s)
        self._links = {k: it for k, it in self._links.items() if k not in gone}
        for connector in wanted:
            if link := self._links.get(connector.name):
                link = link._replace(connector=connector)
                link.outbox.limit_bytes = limit_bytes
            else:
                outbox = Outbox(self._outboxes / connector.name, limit_bytes)
                link = _Link(connector, outbox, Delivery(connector.connect(), outbox))
            self._links = {**self._links, connector.name: link}
        if not wanted:
            self._held.close()

    def put(self, event: Event) -> None:
        for link in self._links.values():
            if event.kind in link.connector.kinds:
                link.delivery.put(event)

    def close(self, deadline: float) -> None:
        self._disconnect(self._links, deadline)
        self._held.close()

    def _disconnect(self, names: Collection[str], deadline: float) -> None:
        for name in names:
            self._links[name].delivery.begin_closing()
        for name in names:
            self._links[name].delivery.close(deadline)


def connectors(
    saved: SavedStation, passwords: Passwords, state: Callable[[], StationState | None]
) -> list[Connector]:
    """It contacts nothing, but raises for all that the user has yet to allow or to give."""
    require_consent(saved.path, saved.output_contacts)
    options, found = saved.station.outputs, []
    if webhook := options.webhook:
        from darkloom.stations.outputs.webhook import WebhookReceiver

        address = webhook.with_password(passwords)
        found.append(
            Connector("webhook", webhook.on, partial(WebhookReceiver, address), (address,))
        )
    if mqtt := options.mqtt:
        from darkloom.stations.outputs.mqtt import MqttReceiver

        place = mqtt.with_password(passwords), topic_of(saved)
        found.append(Connector("mqtt", mqtt.on, partial(MqttReceiver, *place, state), place))
    return found


def topic_of(saved: SavedStation) -> str:
    mqtt = saved.station.outputs.mqtt
    plain = re.sub(r"[^\w.-]+", "-", saved.name.lower()).strip("-") or "station"
    return (mqtt.topic.strip().rstrip("/") if mqtt else "") or f"darkloom/{plain}"


@contextmanager
def own_outboxes(saved: SavedStation, folder: Path) -> Iterator[Path]:
    """Two of one station would each send what waits, and contradict each other's state."""
    from filelock import FileLock, Timeout

    # Other stations may store here too, and must not send this one's events to their receivers.
    is_own = folder.resolve() == saved.events_folder.resolve()
    outboxes = make_folder(folder / ("outbox" if is_own else f"outbox of {saved.name}"))
    lock = FileLock(outboxes / "lock", timeout=LOCK_PATIENCE_S, thread_local=False)
    with file_errors(outboxes, "locked"):
        try:
            lock.acquire()
        except Timeout:
            raise FileError(saved.path, "is running already, in a window or a command.") from None
    try:
        yield outboxes
    finally:
        lock.release()
