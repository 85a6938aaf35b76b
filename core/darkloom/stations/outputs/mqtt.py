"""Publishing events, and a retained state that does not outlive the station."""

import json
import secrets
import ssl
import sys
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from darkloom.addresses import Address
from darkloom.stations.events import StationState, time_now
from darkloom.stations.outputs.delivery import (
    TOO_SLOW,
    UNREACHABLE,
    UNTRUSTED,
    WRONG_PASSWORD,
    NotDelivered,
)
from darkloom.stations.station import MQTT_SCHEMES

KEEPALIVE_S = 10
STATE_INTERVAL_S, HEARTBEAT_S = 0.1, 5.0
"""The heartbeat mends the state after a late last will of this station's earlier connection."""
ACK_PATIENCE_S, GOODBYE_S = 2.0, 1.0
OFFLINE = json.dumps({"status": "offline", "verdict": "unknown"})


class MqttReceiver:
    """The last will is on the state's own topic, so no retained PASS outlives the station.

    Without `state` it sends only events, and leaves that of a running station alone.
    """

    def __init__(
        self, address: str, topic: str, state: Callable[[], StationState | None] | None
    ) -> None:
        parts = Address.parse(address, MQTT_SCHEMES)
        self.name, self._has_state = parts.name, state is not None
        self._events_topic, self._state_topic = f"{topic}/events", f"{topic}/state"
        self._changed, self._publishing = threading.Condition(), threading.Lock()
        self._problem, self._is_connected, self._is_closed = "", False, False
        self._published: dict[str, Any] | None = None
        self._in_flight: tuple[str, int] | None = None
        self._acknowledged: set[int] = set()
        self._client = self._connect(parts)
        if state:
            threading.Thread(None, self._keep_state, "darkloom mqtt", [state], daemon=True).start()

    def send(self, event_id: str, body: bytes) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_connected or self._problem, ACK_PATIENCE_S)
        if not self._is_connected:
            raise NotDelivered(self._problem or UNREACHABLE)
        # paho itself sends one that is in flight again, when it reconnects.
        if not (self._in_flight and self._in_flight[0] == event_id):
            self._forget_acknowledgements()
            self._in_flight = event_id, self._client.publish(self._events_topic, body, 1).mid
        if not self._await(self._in_flight[1], ACK_PATIENCE_S):
            raise NotDelivered(TOO_SLOW)
        self._in_flight = None

    def problem(self) -> str:
        return self._problem

    def close(self) -> None:
        with self._publishing:
            self._is_closed = True
        if self._is_connected and self._has_state:
            self._forget_acknowledgements()
            self._await(self._client.publish(self._state_topic, OFFLINE, 1, True).mid, GOODBYE_S)
        self._client.disconnect()
        # It joins a thread that may be seconds into an attempt to connect.
        threading.Thread(target=self._client.loop_stop, daemon=True).start()

    def _connect(self, parts: Address) -> Client:
        # A broker throws out the older of two clients with one id. MQTT 3.1.1 promises 23 letters.
        client = Client(CallbackAPIVersion.VERSION2, f"darkloom{secrets.token_hex(7)}")
        user, _, password = map(unquote, parts.login.partition(":"))
        if user or password:
            client.username_pw_set(user, password or None)
        if is_secure := parts.scheme == "mqtts":
            client.tls_set()
        if self._has_state:
            client.will_set(self._state_topic, OFFLINE, 1, retain=True)
        client.reconnect_delay_set(1, 5)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = lambda *_: self._note(False, self._problem or UNREACHABLE)
        assert parts.endpoint
        host, port = parts.endpoint
        client.connect_async(host, port or (8883 if is_secure else 1883), KEEPALIVE_S)
        client.loop_start()
        return client

    def _on_connect(self, client: Client, _: Any, flags: Any, code: ReasonCode, __: Any) -> None:
        is_login = code in ("Not authorized", "Bad user name or password")
        problem = WRONG_PASSWORD if is_login else f"refuses: {code}"
        self._note(not code.is_failure, problem if code.is_failure else "")

    def _on_connect_fail(self, *_: Any) -> None:
        """paho does not say why, but calls this while it handles the error."""
        is_untrusted = isinstance(sys.exception(), ssl.SSLCertVerificationError)
        self._note(False, UNTRUSTED if is_untrusted else UNREACHABLE)

    def _note(self, is_connected: bool, problem: str) -> None:
        with self._changed:
            self._is_connected, self._published = is_connected, None
            self._problem = self._problem if self._is_closed else problem
            self._changed.notify_all()

    def _on_publish(self, client: Client, _: Any, mid: int, *__: Any) -> None:
        with self._changed:
            self._acknowledged.add(mid)  # There are only 65,535 different ones.
            self._changed.notify_all()

    def _forget_acknowledgements(self) -> None:
        with self._changed:
            self._acknowledged.clear()

    def _await(self, mid: int, patience_s: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: mid in self._acknowledged, patience_s)

    def _keep_state(self, present: Callable[[], StationState | None]) -> None:
        """A state without its regions would be a wrong one, so it waits for the first."""
        state, fields, published_at = None, dict[str, Any](), 0.0
        while not self._is_closed:
            if (latest := present()) and latest != state:
                state, fields = latest, latest.as_json()
            is_due = fields != self._published or time.monotonic() - published_at > HEARTBEAT_S
            with self._publishing:
                if state and is_due and self._is_connected and not self._is_closed:
                    self._published, published_at = fields, time.monotonic()
                    # A broker that has crashed sends no last will. The time tells of that.
                    text = json.dumps({**fields, "time": time_now()})
                    # At QoS 1, paho would send an old PASS again after reconnecting.
                    self._client.publish(self._state_topic, text, 0, retain=True)
            time.sleep(STATE_INTERVAL_S)
