"""Connecting a station to its webhook and its broker."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from darkloom.errors import FileError
from darkloom.files import file_errors, make_folder
from darkloom.stations.consent import require_consent
from darkloom.stations.events import StationState
from darkloom.stations.outputs.delivery import Receiver
from darkloom.stations.remotes import Passwords
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Kind

LOCK_PATIENCE_S = 6.0
"""For the same station to finish stopping."""


class Connector(NamedTuple):
    name: str
    kinds: Sequence[Kind]
    connect: Callable[[], Receiver]


def connectors(
    saved: SavedStation, passwords: Passwords, state: Callable[[], StationState]
) -> list[Connector]:
    """It contacts nothing, but raises for all that the user has yet to allow or to give."""
    require_consent(saved.path, saved.output_contacts)
    options, found = saved.station.outputs, []
    if webhook := options.webhook:
        from darkloom.stations.outputs.webhook import WebhookReceiver

        address = webhook.with_password(passwords)
        found.append(Connector("webhook", webhook.on, partial(WebhookReceiver, address)))
    if mqtt := options.mqtt:
        from darkloom.stations.outputs.mqtt import MqttReceiver

        connect = partial(MqttReceiver, mqtt.with_password(passwords), topic_of(saved), state)
        found.append(Connector("mqtt", mqtt.on, connect))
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
