"""Against a real Mosquitto. A station that is killed is in the tests of `darkloom watch`."""

import re
import signal

import msgspec
import pytest
from paho.mqtt.client import Client

from darkloom.live.frame_results import LiveSettings
from darkloom.stations.consent import agree
from darkloom.stations.events import EventMaker, Shown
from darkloom.stations.outputs import dispatch, mqtt
from darkloom.stations.station import Mqtt
from support.servers import PASSWORD, has_secret, until

ZEROS = {"in": 0, "out": 0, "inside": 0, "mean_dwell_s": 0}


@pytest.fixture
def connected(station, broker, monkeypatch):
    set_delay = Client.reconnect_delay_set
    monkeypatch.setattr(Client, "reconnect_delay_set", lambda it, *_: set_delay(it, 0.02, 0.05))
    monkeypatch.setattr(mqtt, "STATE_INTERVAL_S", 0.01)
    monkeypatch.setattr(mqtt, "HEARTBEAT_S", 1000)  # It must not be what brings the state.
    return lambda name="Door", **more: station(name, mqtt=Mqtt(broker.address, "BROKER", **more))


def test_two_start_before_the_broker_and_give_their_state_at_each_connection(
    start, connected, broker
):
    broker.stop()
    door, gate = start(connected("Door")), start(connected("Back gate"))
    door.see_nothing()
    until(lambda: door.delivery.problem == gate.delivery.problem == "cannot be reached")
    for _ in range(2):
        broker.start()
        state = broker.retained("darkloom/door/state")
        assert (state["status"], state["verdict"]) == ("online", "pass")
        assert state["regions"] == [{"name": "Right", "classes": {"green": ZEROS}}]
        state = broker.retained("darkloom/back-gate/state")
        assert (state["status"], state["verdict"]) == ("no picture", "unknown")
        assert state["regions"] == [{"name": "Right", "classes": {"green": ZEROS}}]
        ids = re.findall(r"connected from .* as (darkloom\w+)", broker.log)
        assert len(ids) == len(set(ids)) == 2 and "already connected" not in broker.log
        broker.stop()


def test_no_state_is_published_before_the_station_has_given_one(start, connected, broker):
    saved = connected()
    agree(saved.path, saved.output_contacts)
    with broker.subscribed("darkloom/door/#") as messages:
        outputs = dispatch.Outputs(saved, may_wait=False, passwords=lambda _: PASSWORD)
        until(lambda: "as darkloom" in broker.log)
        event = Shown(EventMaker("Door", "camera").make("back", "Hello", None), None)
        outputs._queue(dispatch._Batch(None, LiveSettings(), [event], 0))
        until(lambda: messages)
        outputs.close()
        until(lambda: messages[-1][1].get("status") == "offline")
    assert [it.get("kind") or it["status"] for _, it in messages] == ["back", "offline"]


def test_events_wait_for_the_broker_and_a_stop_says_offline(start, connected, broker):
    broker.stop()
    door = start(connected(topic="hall/door/"), passwords=lambda _: "s3cr but wrong")
    door.see_nothing()
    door.see_block()
    broker.start()
    until(lambda: door.delivery.problem == "refuses the password")
    door.close()
    assert door.delivery.waiting == 4 and not has_secret(door.outputs.status)
    with broker.subscribed("hall/door/events") as messages:
        (again := start(door.saved)).close()
        until(lambda: len(messages) == 5)
    assert [it for _, it in messages] == msgspec.to_builtins(door.events + again.events)
    assert broker.retained("hall/door/state") == {"status": "offline", "verdict": "unknown"}


def test_a_lost_source_withdraws_the_retained_pass(start, connected, broker):
    door = start(connected(), is_live=True)
    with broker.subscribed("darkloom/door/state") as states:
        until(lambda: door.see_nothing(1) and states and states[-1][1]["verdict"] == "pass")
        door.watcher.interrupt("The camera is disconnected.")
        until(lambda: states[-1][1]["reason"] == "The camera is disconnected")
    state = broker.retained("darkloom/door/state")
    assert (state["status"], state["verdict"]) == ("no picture", "unknown")


def test_a_frozen_broker_holds_up_nothing_and_gets_each_event_once(
    start, connected, broker, monkeypatch
):
    monkeypatch.setattr(mqtt, "ACK_PATIENCE_S", 0.05)
    door = start(connected())
    with broker.subscribed("darkloom/door/events") as messages:
        broker.retained("darkloom/door/state")
        broker.send_signal(signal.SIGSTOP)
        door.see_nothing()
        assert door.see_block().verdict.state == "fail"
        until(lambda: door.delivery.problem == "does not answer in time")
        broker.send_signal(signal.SIGCONT)
        until(lambda: len(messages) >= 3 and door.delivery.sent == 3)
    assert [it["kind"] for _, it in messages] == ["pass", "in", "fail"]
    broker.send_signal(signal.SIGSTOP)
    monkeypatch.setattr(dispatch, "PATIENCE_S", 0.05)
    monkeypatch.setattr(mqtt, "GOODBYE_S", 0.05)
    door.close()
    assert door.delivery.waiting == 1


def test_a_test_message_leaves_the_state_of_the_running_station_alone(start, connected, broker):
    door = start(connected(on=()))
    address = door.saved.station.outputs.mqtt.with_password(lambda _: PASSWORD)
    with broker.subscribed("darkloom/door/#") as messages:
        until(lambda: messages)
        (tester := mqtt.MqttReceiver(address, "darkloom/door", None)).send("id", b'{"test": 1}')
        tester.close()
        door.see_nothing()
        until(lambda: messages[-1][1].get("verdict") == "pass")
    assert ("darkloom/door/events", {"test": 1}) in messages and "offline" not in str(messages)
