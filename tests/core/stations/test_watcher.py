"""Stopping a station, ending its video and changing its outputs lose nothing and invent nothing."""

import threading

import pytest

from darkloom.live.rules import Condition, Rule
from darkloom.stations.consent import agree
from darkloom.stations.station import Mqtt, Webhook
from support.servers import PATIENCE_S, until

NO_BLOCK = Rule("No block", (Condition("green", at_most=0),), "Right", "part")


def change(door, saved):
    agree(saved.path, saved.output_contacts)
    door.outputs.change(saved)


@pytest.mark.parametrize("is_live", [False, True])
def test_a_stop_settles_a_failing_part_and_an_object_that_has_vanished(start, station, is_live):
    door = start(station().changed(rules=(NO_BLOCK,)), is_live=is_live)
    door.see_block()
    assert door.see_nothing(8).totals["Right"]["green"].left == 0  # Its track is still remembered.
    door.close()
    assert [it for it in door.kinds if it not in ("lost", "back")] == ["in", "out", "fail", "stop"]
    last = door.watcher.last
    assert (last.totals["Right"]["green"].left, last.rules[0].failed) == (1, 1)


def test_closing_during_a_change_of_outputs_loses_no_event(start, station):
    def open_slowly():
        is_changing.set()
        assert may_open.wait(PATIENCE_S)
        return later.outputs

    door, later = start(station()), start(station("Later"))
    is_changing, may_open = threading.Event(), threading.Event()
    (changer := threading.Thread(target=door.watcher.use_outputs, args=[open_slowly])).start()
    assert is_changing.wait(PATIENCE_S)
    door.see_block()
    (closer := threading.Thread(target=door.close)).start()
    may_open.set()
    changer.join()
    closer.join()
    assert (door.kinds, later.kinds) == ([], ["in", "fail", "stop"])


def test_a_video_that_is_cut_short_gets_no_pass_from_its_last_frame_again_or_a_stop(start, station):
    door, cut = start(station()), ("unknown", "It is cut short")
    frame = door.see_nothing().frame
    door.watcher.finish()
    assert door.watcher.interrupt("It is cut short.").verdict == cut
    assert door.watcher.process(frame, is_paused=True).verdict == cut
    assert door.see_nothing().verdict.state == "pass"
    door.watcher.interrupt("It is cut short.")
    door.close()
    assert door.watcher.last.verdict == cut


def test_a_change_of_outputs_keeps_the_pass_and_the_receivers_that_are_the_same(
    start, station, broker, http_receiver
):
    mqtt, webhook = Mqtt(broker.address, "BROKER"), Webhook(http_receiver.address, "HOOK")
    door = start(station(csv=True, mqtt=mqtt))
    with broker.subscribed("darkloom/door/state") as states:
        door.see_nothing()
        until(lambda: door.kinds and states)
        change(door, station(csv=True, snapshot=("fail",), mqtt=mqtt, webhook=webhook))
        door.see_block()
        until(lambda: states[-1][1]["verdict"] == "fail" and len(http_receiver.events) == 2)
        assert "offline" not in str(states)
        change(door, station(csv=True, clip=("pass",), clip_after_s=0))
        until(lambda: states[-1][1]["status"] == "offline")
    door.see_nothing()
    door.close()
    (folder,) = door.folder.glob("2*")
    files = sorted(it.name for it in folder.iterdir())
    assert files == ["000001 fail.jpg", "000002 pass.mp4", "events.csv"]
    assert len((folder / "events.csv").read_bytes().splitlines()) == 1 + len(door.events) == 7
    assert [it["kind"] for it in http_receiver.events] == ["in", "fail"]
