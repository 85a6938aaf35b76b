"""What a station's file may hold of an address, and what it may contact."""

import shutil
from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkloom.errors import DarkloomError
from darkloom.stations.consent import ConsentNeeded, agree
from darkloom.stations.remotes import MissingPassword, Remote, from_environment, split_secret
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Station
from support.servers import has_secret

SCHEMES = ("rtsp", "rtsps", "rtmp", "http", "https", "mqtt")
AWKWARD = st.text("@:/#?%[]& .\\+=é℀1a", max_size=4)
SECRETS = st.builds("{}s3cr{}".format, AWKWARD, AWKWARD)
PLACES = (
    "rtsp://ann:{}@cam:554/stream1",
    "rtsp://cam/user=admin_password={}_channel=1_stream=0.sdp",
    "rtsp://cam/admin/{}/main",
    "rtsps://192.0.2.1:7441/{}?enableSrtp",
    "rtmp://cam/live/{}",
    "http://cam/videostream.cgi?user=admin&pwd={}",
    "http://cam/video?camera={}",
    "http://[::1]:8123/api/webhook/{}",
    "https://ntfy.example/{}",
    "https://chat.example/webhookb2/a@b/IncomingWebhook/{}",
    "https://chat.example/#{}",
    "https://:{}@chat.example",
)


def stored(typed, password=""):
    address, secret = split_secret(typed, SCHEMES, password)
    (remote := Remote(address, "SECRET" if secret else "")).check(SCHEMES)
    assert not has_secret([remote, remote.name])
    return remote, remote.with_password(lambda _: secret)


@given(SECRETS)
def test_a_secret_anywhere_in_an_address_is_kept_apart_and_put_back(secret):
    for place in PLACES:
        typed = place.format(quote(secret, safe=""))
        assert stored(typed)[1] == typed


@given(SECRETS)
def test_one_that_is_not_escaped_is_kept_apart_or_refused_without_being_repeated(secret):
    for typed in (place.format(secret).strip() for place in PLACES):
        try:
            split_secret(typed, SCHEMES)
        except DarkloomError as error:
            assert "%2F" in str(error) and not has_secret(error)
        else:
            assert unquote(stored(typed)[1]) == unquote(typed)


@given(SECRETS)
def test_one_that_is_typed_apart_may_have_any_characters(secret):
    for typed in ("mqtt://ann@hall:1883", "https://ann:old@chat.example/hook"):
        parts = urlsplit(stored(typed, secret)[1])
        assert (parts.username, unquote(parts.password)) == ("ann", secret)


def test_a_token_in_the_place_of_a_name_is_a_secret():
    typed = "mqtt://s3cr5678901234567890@hall"
    assert stored(typed) == (Remote("mqtt://hall/...", "SECRET"), typed)


@pytest.mark.parametrize(
    "path",
    [
        "/Streaming/Channels/101",
        "/cam/realmonitor?channel=1&subtype=0",
        "/axis-media/media.amp?videocodec=h264&resolution=1280x720",
        "/h264Preview_01_main",
        "/live/ch00_0",
        "",
    ],
)
def test_the_usual_paths_of_cameras_stay_readable(path):
    assert stored(f"rtsp://ann:s3cr@cam{path}")[0].address == f"rtsp://ann@cam{path}"
    assert stored(f"rtsp://cam{path}")[0] == Remote(f"rtsp://cam{path}")


@pytest.mark.parametrize("path", ["/1234", "/live/12345", "/admin/main", "/video?stream=abc"])
def test_a_short_password_in_a_path_is_not_taken_for_part_of_it(path):
    assert stored(f"rtsp://cam{path}")[0].address == "rtsp://cam/..."


@pytest.mark.parametrize("value", ["s3cr", "https://other/s3cr", "http://chat/s3cr"])
def test_a_whole_address_must_lead_where_the_file_says(value):
    with pytest.raises(DarkloomError, match="HOOK must hold the whole address") as raised:
        Remote("https://chat/...", "HOOK").with_password(lambda _: value)
    assert not has_secret(raised.value)


def test_the_environment_gives_a_password_or_is_asked_for_it(monkeypatch):
    remote = Remote("rtsp://ann@cam/live", "DOOR_PASSWORD")
    monkeypatch.setenv("DOOR_PASSWORD", " a b \r")
    assert from_environment(remote) == " a b "
    monkeypatch.delenv("DOOR_PASSWORD")
    with pytest.raises(MissingPassword, match="DOOR_PASSWORD to the password for rtsp://cam"):
        from_environment(remote)


def test_consent_is_for_one_address_and_variable_in_one_folder(tmp_path):
    station = Station("rtsp://ann@cam/live", "CAMERA")
    (saved := SavedStation(tmp_path / "ours" / "Door.toml", station)).write()
    with pytest.raises(ConsentNeeded, match="would watch rtsp://cam, with what is in CAMERA"):
        saved.source(pytest.fail)
    agree(saved.path, saved.source_contacts)
    assert saved.source(lambda _: "x").address == "rtsp://ann:x@cam/live"
    copy = shutil.copytree(tmp_path / "ours", tmp_path / "theirs") / "Door.toml"
    for other in (
        saved.changed(source="rtsp://ann@cam:555/live"),
        saved.changed(source="rtsp://ann@cam/reboot"),
        saved.changed(password_variable="AWS_SECRET"),
        SavedStation.read(copy),
    ):
        with pytest.raises(ConsentNeeded):
            other.source(pytest.fail)


@pytest.mark.parametrize("key", ["source", "model", "weights", "names"])
def test_a_path_on_another_machine_needs_consent_too(tmp_path, key):
    saved = SavedStation(tmp_path / "Door.toml", Station("a.mp4", model="a.cfg"))
    saved = saved.changed(**{key: r"\\server\share\a"})
    with pytest.raises(ConsentNeeded, match="would read from"):
        saved.source(None) if key == "source" else saved.model_files()
