"""Setting up a webhook or an MQTT broker, and sending it a test."""

import json
from collections.abc import Callable
from contextlib import closing

import msgspec
from PySide6.QtWidgets import QWidget

from darkloom.errors import DarkloomError
from darkloom.stations.consent import ConsentNeeded, require_consent
from darkloom.stations.events import EventMaker
from darkloom.stations.keychain import Keychain
from darkloom.stations.outputs.delivery import NotDelivered, Receiver
from darkloom.stations.outputs.receivers import topic_of
from darkloom.stations.remotes import Remote
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import (
    KINDS,
    MQTT_SCHEMES,
    WEBHOOK_SCHEMES,
    Mqtt,
    OutputOptions,
    Webhook,
)
from darkloom_app.pages.live.form_fields import Field, Paragraph
from darkloom_app.pages.live.outputs.dialogs import KindTicks
from darkloom_app.pages.live.outputs.remote_changes import RemoteKind
from darkloom_app.pages.live.outputs.remote_dialogs import RemoteDialog, ask_consent
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.messages import Toasts

WEBHOOK = RemoteKind("webhook", "send events to", WEBHOOK_SCHEMES, "https://example.com/events")
MQTT = RemoteKind("mqtt", "send events to", MQTT_SCHEMES, "mqtt://192.168.1.10:1883")
TITLES = {WEBHOOK: "Webhook", MQTT: "MQTT"}
ADVICE = {
    WEBHOOK: "Each event is posted as JSON. A password with no user is a bearer token.",
    MQTT: "Under the topic, events go to “events” and the present state to “state”.",
}


class ReceiverDialog(RemoteDialog):
    def __init__(
        self,
        parent: QWidget,
        toasts: Toasts,
        keychain: Keychain,
        saved: SavedStation,
        kind: RemoteKind,
    ) -> None:
        old = getattr(saved.station.outputs, kind.name)
        super().__init__(parent, TITLES[kind], toasts, keychain, saved, kind, old)
        usual = topic_of(saved.changed(outputs=OutputOptions()))
        self._topic = Field("Topic", old.topic if isinstance(old, Mqtt) else "", usual)
        if kind == MQTT:
            self._form.add("Topic", self._topic)
        self._ticks = KindTicks(old.on if old else KINDS)
        words = Text(TITLES[kind], "large"), Paragraph(ADVICE[kind], "muted")
        events = Text("Send an event when…", "strong"), self._ticks
        self._test = Button("Send a test", self._send_test)
        self._lay_out(*words, self._form, 4, *events, beside=self._test)

    def _maker(self) -> Callable[[Remote], Webhook | Mqtt]:
        is_mqtt, topic, kinds = self._kind == MQTT, self._topic.value, self._ticks.kinds

        def make(remote: Remote) -> Webhook | Mqtt:
            place = remote.address, remote.password_variable
            try:
                return Mqtt(*place, topic, kinds) if is_mqtt else Webhook(*place, kinds)
            except ValueError as error:
                raise DarkloomError(f"{error}.") from None

        return make

    def _send_test(self) -> None:
        """Nothing is stored, so that Cancel still leaves all as it was."""
        change, make, saved, keychain = self._change(), self._maker(), self._saved, self._keychain

        def send() -> str:
            settled = change.settled(saved.path, keychain)
            require_consent(saved.path, [] if settled.is_agreed else [settled.contact])
            receiver = make(settled.remote)
            address = receiver.with_password(lambda it: settled.secret or keychain(it))
            _deliver_test(saved, receiver, address)
            return f"{receiver.name} has taken the test."

        if not self._task.running:
            self._start("Sending a test", send, lambda words: self._say(words, "good"))

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, ConsentNeeded):
            super()._fail(error)
        elif ask_consent(self, self._saved, error):
            self._send_test()
        else:
            self._say("Nothing was sent.", "muted")


def _deliver_test(saved: SavedStation, remote: Webhook | Mqtt, address: str) -> None:
    """Its kind is no real event's, so that nothing at the other end acts on it."""
    event = EventMaker(saved.name, "").make("stop", "This is a test from Darkloom", None)
    body = json.dumps(msgspec.to_builtins(event) | {"kind": "test"}).encode()
    with closing(_open(saved, remote, address)) as receiver:
        try:
            receiver.send(event.id, body)
        except NotDelivered as failure:
            raise DarkloomError(f"{remote.name} {failure}.") from None


def _open(saved: SavedStation, remote: Webhook | Mqtt, address: str) -> Receiver:
    if isinstance(remote, Mqtt):
        from darkloom.stations.outputs.mqtt import MqttReceiver

        # With no state, since that of a running station must stay as it is.
        return MqttReceiver(
            address, topic_of(saved.changed(outputs=OutputOptions(mqtt=remote))), None
        )
    from darkloom.stations.outputs.webhook import WebhookReceiver

    return WebhookReceiver(address)
