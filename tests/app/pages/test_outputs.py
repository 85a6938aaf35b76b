import threading
from contextlib import suppress
from urllib.parse import quote

import keyring
import pytest
from keyring.backend import KeyringBackend
from keyring.backends import fail, null
from keyring.errors import KeyringLocked
from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from darkloom.stations.consent import ConsentNeeded, require_consent
from darkloom.stations.keychain import Keychain
from darkloom.stations.outputs.delivery import DeliveryStatus
from darkloom.stations.outputs.dispatch import OutputStatus
from darkloom.stations.remotes import MissingPassword, Remote
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Mqtt, OutputOptions, Station, Webhook
from darkloom_app.pages.live.outputs.panel import OutputsPanel
from darkloom_app.pages.live.outputs.remote_dialogs import ask_consent, ask_password, ask_stream
from support.panels import click_nth, end_with, fill, note_opened, open_window, show_panel
from support.servers import (
    PASSWORD,
    HttpReceiver,
    Mosquitto,
    has_secret,
    running,
)

ESCAPED_PASSWORD = quote(PASSWORD, safe="")
BROKER = Mqtt("mqtt://ann@broker.invalid", "DOOR_PASSWORD")


class MemoryKeyring(KeyringBackend):
    priority = -1  # Or the library would take it for one of the system's.

    def __init__(self, error=None):
        self.passwords, self.threads, self._error = {}, set(), error

    def get_password(self, service, username):
        self._note_call()
        return self.passwords.get((service, username))

    def set_password(self, service, username, password):
        self._note_call()
        self.passwords[service, username] = password

    def _note_call(self):
        self.threads.add(threading.current_thread())
        if self._error:
            raise self._error


@pytest.fixture(autouse=True)
def ring(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", ring := MemoryKeyring())
    return ring


class Outputs:
    """Like the page, it writes each change to the station's file."""

    def __init__(self, user, folder):
        self.user, self.toasts, self.keychain = user, open_window(user), Keychain()
        self.panel = OutputsPanel(self.toasts, self.keychain)
        self.changes = show_panel(user, self.panel)
        self.saved = SavedStation(folder / "Door.toml", Station())
        self.use(OutputOptions())
        self.panel.changed.connect(self.use)

    def use(self, options):
        self.saved = self.saved.changed(outputs=options)
        self.saved.write()
        assert not has_secret(self.saved.path.read_text(encoding="utf-8") + self.user.text())
        self.panel.use(self.saved, can_collect=True)

    def answer(self, button, steps, end="Save", place=0):
        self.user.will_answer(lambda dialog: (steps(), end_with(self.user, dialog, end)))
        click_nth(self.user, button, place)
        return self.saved.station.outputs

    def type(self, **fields):
        for name, text in fields.items():
            fill(self.user, name.replace("_", " ").capitalize(), text)

    def edit_receiver(self, **fields):
        options = self.answer("Change…", lambda: self.type(**fields), place=1)
        return options.mqtt or options.webhook

    @property
    def is_agreed(self):
        with suppress(ConsentNeeded):
            require_consent(self.saved.path, self.saved.output_contacts)
            return True
        return False


@pytest.fixture
def outputs(user, tmp_path):
    return Outputs(user, tmp_path)


def test_outputs_on_this_computer_are_chosen(user, outputs):
    def clip():
        user.click("The picture is lost")
        outputs.type(seconds_before="61")
        user.click("Save")
        user.read("“Seconds before” must be a number from 0 to 60.")
        outputs.type(seconds_before="7.5")

    user.click("Save a clip")
    outputs.answer("Change…", clip)
    user.read("When a rule fails or the picture is lost, from 7.5 s before to 2 s after")
    outputs.answer("Change…", lambda: outputs.type(disk_limit="50"), place=1)
    for name in ["Save a clip"] * 2 + ["Play a sound", "Save a snapshot", "Failed frames"]:
        user.click(name)
    for name in ("Log to CSV", "Log to JSON lines", "Doubtful frames"):
        user.click(name)
    outputs.answer("Change…", lambda: outputs.type(at_most="20"), place=-1)
    assert SavedStation.read(outputs.saved.path).station.outputs == OutputOptions(
        sound=("fail",),
        snapshot=("fail",),
        clip=("fail", "lost"),
        clip_before_s=7.5,
        csv=True,
        json_lines=True,
        disk_limit_mb=50,
        collect=("doubtful", "failed"),
        collect_most=20,
    )


def test_the_status_and_the_folder_are_shown(user, outputs, monkeypatch):
    opened = note_opened(monkeypatch)
    outputs.use(OutputOptions(mqtt=BROKER, collect=("failed",)))
    delivery = DeliveryStatus(BROKER.name, 3, 4, 0, 0, "cannot be reached")
    outputs.panel.show_status(OutputStatus([delivery], 7, 2, "The disk is full."))
    for words in ("cannot be reached. 3 events sent, 4 waiting", "7 frames added", "2 not saved"):
        user.read(words)
    outputs.panel.show_status(None)
    assert "waiting" not in user.text()
    user.click("Show events folder")
    user.read("has not stored any events yet")
    outputs.saved.events_folder.mkdir()
    user.click("Show events folder")
    user.wait_until(lambda: opened == [outputs.saved.events_folder.as_posix()])
    assert outputs.changes == []

    user.click("MQTT")
    user.click("Undo")
    assert [it.mqtt for it in outputs.changes] == [None, BROKER]
    assert not outputs.is_agreed


def test_a_password_stays_with_its_host_and_out_of_the_file(user, outputs, ring, monkeypatch):
    def steps():
        outputs.type(address="mqtt://broker.invalid", user="ann", password=PASSWORD, topic="a/#")
        user.click("Save")
        user.read("without + or #")
        assert not ring.passwords
        outputs.type(topic="hall")
        user.click("A rule passes")

    def look():
        assert not any(has_secret(it.text()) for it in user.window.findChildren(QLineEdit))

    whole = f"mqtt://ann:{ESCAPED_PASSWORD}@broker.invalid"
    mqtt = outputs.answer("MQTT", steps).mqtt
    assert (mqtt.address, mqtt.topic, "pass" in mqtt.on) == (BROKER.address, "hall", False)
    assert threading.main_thread() not in ring.threads
    assert mqtt.with_password(Keychain()) == whole
    user.wait_until(lambda: not user.window.findChildren(QLineEdit))
    assert outputs.answer("Change…", look, place=1).mqtt == mqtt

    mqtt = outputs.edit_receiver(topic="yard", password_variable="DOOR_PASSWORD")
    assert (mqtt.password_variable, mqtt.with_password(Keychain())) == ("DOOR_PASSWORD", whole)
    assert outputs.edit_receiver(user="bob").with_password(Keychain()) == whole.replace(
        "ann", "bob"
    )
    assert outputs.is_agreed

    monkeypatch.setenv("DOOR_PASSWORD", PASSWORD)
    moved = outputs.edit_receiver(address="mqtt://other.invalid")
    assert moved.with_password(outputs.keychain) == "mqtt://bob@other.invalid"
    assert outputs.is_agreed


def test_an_address_with_a_key_is_kept_whole(user, outputs):
    whole = "https://chat.invalid/hooks/s3cr3t"
    webhook = outputs.answer("Webhook", lambda: outputs.type(address=whole)).webhook
    assert (webhook.address, webhook.with_password(Keychain())) == (
        "https://chat.invalid/...",
        whole,
    )
    webhook = outputs.edit_receiver(user="ann", password="pw")
    assert webhook.with_password(Keychain()) == whole.replace("//", "//ann:pw@")

    def steps():
        outputs.type(address="https://other.invalid/...")
        user.click("Save")
        user.read("Type the whole address.")
        outputs.type(address=f"{whole}2")

    other = outputs.answer("Change…", steps, place=1).webhook
    assert other.with_password(Keychain()) == f"{whole}2"
    assert webhook.with_password(Keychain()).endswith("s3cr3t")  # A copy of the station has it.


def test_editing_someone_elses_receiver_is_no_consent(outputs):
    outputs.use(OutputOptions(webhook=Webhook("https://stranger.invalid", "CLOUD_KEY")))
    for fields in ({}, {"user": "ann"}, {"address": "https://stranger.invalid/live"}):
        assert outputs.edit_receiver(**fields).password_variable == "CLOUD_KEY"
        assert not outputs.is_agreed
    assert outputs.edit_receiver(address="https://mine.invalid").password_variable == ""
    assert outputs.is_agreed


def test_a_webhook_gets_a_test_only_with_consent(user, outputs, ring):
    def answer_consent(button):
        timer = QTimer(user.window, interval=10)
        timer.timeout.connect(lambda: user.controls(button) and (timer.stop(), user.click(button)))
        timer.start()

    def steps():
        outputs.type(password="wrong")
        for button, outcome in (("Don’t allow", "Nothing was sent."), ("Allow", "refuses the")):
            assert not server.requests
            answer_consent(button)
            user.click("Send a test")
            user.read(outcome)
        outputs.type(password=PASSWORD)
        user.click("Send a test")
        user.read("has taken the test")

    with running(HttpReceiver()) as server:
        outputs.use(OutputOptions(webhook=Webhook(server.address.replace("hook", "live"), "HOOK")))
        outputs.answer("Change…", steps, "Cancel", place=1)
    assert [(it["kind"], it["station"]) for it in server.events] == [("test", "Door")]
    assert (outputs.changes, ring.passwords) == ([], {})


def test_a_test_leaves_the_brokers_state_alone(user, outputs, tmp_path):
    def steps():
        outputs.type(address=broker.address, password=PASSWORD)
        user.click("Send a test")
        user.read("has taken the test")

    with running(Mosquitto(tmp_path)) as broker, broker.subscribed("#") as messages:
        assert outputs.answer("MQTT", steps, "Cancel").mqtt is None
        user.wait_until(lambda: messages and "disconnected" in broker.log)
    assert [(topic, it["kind"]) for topic, it in messages] == [("darkloom/door/events", "test")]
    assert not user.find("MQTT").isChecked()


def test_consent_is_refused_by_default(user, outputs):
    def refuse(dialog):
        user.read("send events to mqtt://broker.invalid, with whatever is in the variable DOOR_")
        QTest.keyClick(dialog, Qt.Key.Key_Return)

    outputs.use(OutputOptions(mqtt=BROKER))
    needed = ConsentNeeded(outputs.saved.path, outputs.saved.output_contacts)
    for answer, expected in ((refuse, False), (lambda _: user.click("Allow"), True)):
        user.will_answer(answer)
        assert ask_consent(user.window, outputs.saved, needed) == outputs.is_agreed == expected


def test_a_missing_password_or_address_is_asked_for(user, outputs):
    def answer_with_address(dialog):
        outputs.type(whole_address="https://other.invalid/key")
        user.click("Save")
        user.read("starting with https://chat.invalid.")
        outputs.type(whole_address="https://chat.invalid/key")
        end_with(user, dialog)

    hook, known = Remote("https://chat.invalid/...", "HOOK"), []
    for remote, answer in [
        (BROKER, lambda it: end_with(user, it, "Cancel")),
        (BROKER, lambda it: (outputs.type(password=f" {PASSWORD} "), end_with(user, it))),
        (hook, answer_with_address),
    ]:
        user.will_answer(answer)
        missing, then = MissingPassword("", remote), lambda it=remote: known.append(Keychain()(it))
        ask_password(user.window, outputs.toasts, outputs.keychain, missing, then)
    assert known == [f" {PASSWORD} ", "https://chat.invalid/key"]


def test_a_stream_works_without_a_keyring(user, outputs):
    def answer(dialog):
        outputs.type(address="camera.invalid")
        user.click("Open")
        user.read("The address must start with rtsp://")
        outputs.type(address=whole)
        end_with(user, dialog, "Open")

    keyring.set_keyring(fail.Keyring())
    whole, streams = f"rtsp://ann:{ESCAPED_PASSWORD}@camera.invalid/live", []
    user.will_answer(answer)
    ask_stream(user.window, outputs.toasts, outputs.keychain, outputs.saved, streams.append)
    user.read("remembered only until the window closes")
    (stream,) = streams
    assert stream.address == "rtsp://ann@camera.invalid/live"
    saved = outputs.saved.changed(source=stream.address, password_variable=stream.password_variable)
    assert saved.source(outputs.keychain).address == whole


@pytest.mark.parametrize(
    "backend",
    [null.Keyring(), MemoryKeyring(KeyringLocked()), MemoryKeyring(OSError(PASSWORD))],
    ids=["switched off", "locked", "with its bus gone"],
)
def test_a_keyring_that_keeps_nothing_is_noticed(backend, caplog, monkeypatch):
    caplog.set_level("INFO")
    monkeypatch.delenv("DOOR_PASSWORD", raising=False)
    keyring.set_keyring(backend)
    with pytest.raises(MissingPassword):
        (keychain := Keychain())(BROKER)
    assert not keychain.keep(BROKER, PASSWORD)
    assert keychain(BROKER) == PASSWORD
    assert not has_secret(caplog.text)
