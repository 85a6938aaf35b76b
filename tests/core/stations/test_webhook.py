"""Against a real HTTP server."""

import json
import logging
import shutil
import ssl
import subprocess

import msgspec
import pytest

from darkloom.errors import FileError
from darkloom.stations.consent import ConsentNeeded
from darkloom.stations.events import EventMaker
from darkloom.stations.outputs import dispatch, receivers, webhook
from darkloom.stations.outputs.outbox import Outbox
from darkloom.stations.station import Mqtt, Webhook
from support.disks import all_bytes, filled, small_disk
from support.servers import HOST, HttpReceiver, has_secret, running, until


@pytest.fixture
def hooked(station, http_receiver):
    def make(name="Door", on=("in", "pass", "fail"), **outputs):
        return station(name, webhook=Webhook(http_receiver.address, "HOOK", on), **outputs)

    return make


def raise_three(door):
    door.see_nothing()
    door.see_block()
    until(lambda: len(door.events) == 3)
    return [msgspec.to_builtins(it) for it in door.events]


def test_after_two_errors_all_arrive_whole_in_order_and_as_they_were(start, hooked, http_receiver):
    http_receiver.answers = [500, 500]
    raised = raise_three(door := start(hooked()))
    until(lambda: door.delivery.sent == 3)
    first, second, third, *_ = requests = http_receiver.requests
    assert [it.status for it in requests] == [500, 500, 200, 200, 200]
    assert http_receiver.events == raised and len({it["id"] for it in raised}) == 3
    assert first.body == second.body == third.body
    assert all(it.headers["Idempotency-Key"] == json.loads(it.body)["id"] for it in requests)
    assert door.delivery.describe() == f"http://{HOST}:{http_receiver.port}: 3 events sent."


def test_a_hiccup_at_the_very_end_is_waited_out(start, hooked, http_receiver):
    http_receiver.answers = [500, 500]
    (door := start(hooked(on=("stop",)))).close()
    assert (door.delivery.sent, door.delivery.waiting) == (1, 0)


def test_events_wait_while_the_server_is_down(start, hooked, http_receiver):
    http_receiver.stop()
    raised = raise_three(door := start(hooked()))
    until(lambda: door.delivery.problem)
    assert door.delivery.describe().endswith(" cannot be reached. 3 events waiting.")
    http_receiver.start()
    until(lambda: door.delivery.sent == 3)
    assert http_receiver.events == raised and not door.delivery.problem


def test_a_hanging_server_holds_up_nothing_and_its_events_outlast_a_restart(
    start, hooked, http_receiver, monkeypatch
):
    monkeypatch.setattr(webhook, "TIMEOUTS_S", None)  # So any wait for it would be for ever.
    http_receiver.answering.clear()
    http_receiver.answers = [500]
    raised = raise_three(door := start(hooked()))
    until(lambda: http_receiver.requests)
    assert door.see_block().verdict.state == "fail"
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "PATIENCE_S", 0.05)
        door.close()
    assert (door.delivery.sent, door.delivery.waiting) == (0, 3)
    http_receiver.answering.set()
    again = start(hooked())
    until(lambda: again.delivery.sent == 3)
    assert http_receiver.events == raised and not list(door.folder.rglob("*.json"))


def test_a_wrong_password_is_explained_and_kept_secret(start, hooked, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    saved = hooked(csv=True, json_lines=True)
    raise_three(door := start(saved, passwords=lambda _: "s3cr but wrong"))
    door.close()
    assert door.delivery.describe().endswith(" refuses the password. 3 events waiting.")
    assert not any(map(has_secret, [caplog.text, door.delivery, *all_bytes(tmp_path).values()]))


def test_without_a_user_the_password_is_a_token(start, station, http_receiver):
    http_receiver.authorization = "Bearer a/b+c="
    hook = Webhook(http_receiver.address.replace("ann@", ""), "HOOK")
    start(station(webhook=hook), passwords=lambda _: "a/b+c=").close()
    assert [it["kind"] for it in http_receiver.events] == ["stop"]


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(start, hooked, http_receiver, status):
    http_receiver.answers = [status] * 100
    (door := start(hooked(on=("stop",)))).close()
    assert {it.path for it in http_receiver.requests} == {"/hook"}
    assert "redirect" in door.delivery.problem and door.delivery.waiting == 1


def test_an_event_that_is_refused_is_set_aside(start, hooked, http_receiver):
    http_receiver.answers = [422] * 3
    first, *rest = raise_three(door := start(hooked()))
    until(lambda: door.delivery.sent == 2)
    assert http_receiver.events == rest and door.delivery.refused == 1
    assert [json.loads(it.read_bytes()) for it in door.folder.rglob("*.refused")] == [first]


def test_a_certificate_that_nobody_vouches_for_gets_no_password(start, station, tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl, to make a certificate")
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=own"
    subprocess.run([*words.split(), "-keyout", "key", "-out", "cert"], cwd=tmp_path, check=True)
    server = HttpReceiver()
    server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with running(server):
        mqtt = Mqtt(f"mqtts://ann@{HOST}:{server.port}", "BROKER")
        (door := start(station(webhook=Webhook(server.address, "HOOK"), mqtt=mqtt))).close()
    problems = [it.problem for it in door.outputs.status.deliveries]
    assert problems == ["has no certificate that can be trusted"] * 2 and not server.requests


def test_a_full_disk_still_alerts(start, hooked, http_receiver, tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        saved = hooked(csv=True, snapshot=("fail",), clip=("fail",))
        door = start(saved, folder=disk)
        with filled(disk):
            raised = raise_three(door)
            until(lambda: door.delivery.sent == 3)
            assert http_receiver.events == raised and "snapshot" not in raised[-1]
            assert "No space left" in door.outputs.status.lines()[-1]
        door.close()
        (log,) = disk.rglob("*.csv")
        headings, row = log.read_text("utf-8-sig").splitlines()
        assert headings.startswith("time,") and ",stop," in row


def test_what_a_full_disk_could_not_keep_is_written_later_or_counted(tmp_path):
    event = EventMaker("Door", "cam").make("fail", "FAIL", None)
    with small_disk(tmp_path / "disk") as disk:
        lucky, unlucky = Outbox(disk / "a", 10**6), Outbox(disk / "b", 10**6)
        with filled(disk):
            lucky.put(event)
            unlucky.put(event)
            unlucky.close()
        lucky.close()
        assert (unlucky.waiting, unlucky.dropped, Outbox(disk / "a", 10**6).waiting) == (0, 1, 1)


def test_an_outbox_drops_the_oldest_and_remembers_how_many(tmp_path):
    outbox = Outbox(tmp_path, 3 * 4096)
    for number in range(10):
        outbox.put(EventMaker("Door", "cam").make("in", str(number), None))
    again = Outbox(tmp_path, 3 * 4096)
    assert (again.waiting, again.dropped, len(list(tmp_path.glob("*.json")))) == (3, 7, 3)
    assert json.loads(again.oldest()[1])["text"] == "7"


def test_a_station_runs_only_once(start, hooked, monkeypatch):
    monkeypatch.setattr(receivers, "LOCK_PATIENCE_S", 0)
    first = start(hooked())
    with pytest.raises(FileError, match="is running already"):
        start(hooked())
    first.close()
    start(hooked())


def test_stations_that_share_a_folder_keep_their_events_apart(
    start, hooked, http_receiver, tmp_path
):
    raise_three(start(hooked("Door"), folder=tmp_path / "out", passwords=lambda _: "wrong"))
    start(hooked("Gate", on=("stop",)), folder=tmp_path / "out").close()
    assert [it["station"] for it in http_receiver.events] == ["Gate"]


def test_nothing_is_contacted_or_written_without_consent(start, hooked, http_receiver, tmp_path):
    with pytest.raises(ConsentNeeded, match=r"would send events to http://127.*what is in HOOK"):
        start(hooked(), agreed=False)
    assert not http_receiver.requests and not all_bytes(tmp_path)
