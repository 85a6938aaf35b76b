import pytest
from msgspec.structs import replace

from darkloom.errors import DarkloomError, FileError
from darkloom.stations import library as library_module
from darkloom.stations.library import StationLibrary, save_changes
from darkloom.stations.station import OutputOptions, Station
from darkloom.stations.station_files import read_station


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.setattr(library_module, "SETTLING_S", 0)
    return StationLibrary(tmp_path)


def with_events(library, name):
    library.make(name, Station(mirror=True))
    library.events_of(name).mkdir()
    (library.events_of(name) / "events.csv").write_text("kept")


def test_looking_makes_nothing(library):
    assert (library.names(), library.last_open()) == ([], "Station 1")
    assert save_changes(library.path_of("Station 1"), Station(), Station()) == Station()
    assert not library.folder.exists()


def test_names_are_in_order_and_the_last_one_open_is_remembered(library):
    for name in ("Station 10", "door v1.2", "Station 9"):
        library.make(name, Station())
    assert library.names() == ["door v1.2", "Station 9", "Station 10"]
    library.note_open("Station 9")
    assert library.last_open() == "Station 9"
    library.note_open("../elsewhere")
    assert library.last_open() == "door v1.2"


@pytest.mark.parametrize(
    ("typed", "name"), [("../a/b", "_a_b"), (" Tür: 2. ", "Tür_ 2"), ("NUL", "_NUL"), (".a", "a")]
)
def test_any_name_makes_one_visible_file_in_the_folder(library, tmp_path, typed, name):
    assert library.make(typed, Station()) == name
    assert list(tmp_path.rglob("*.toml")) == [library.folder / f"{name}.toml"]


@pytest.mark.parametrize(
    ("typed", "problem"), [("DOOR", "“Door” already"), (" . ", "needs a name")]
)
def test_a_name_that_is_taken_or_blank_is_refused(library, typed, problem):
    library.make("Door", Station(mirror=True))
    library.make("Belt", Station())
    for deed in (lambda: library.make(typed, Station()), lambda: library.rename("Belt", typed)):
        with pytest.raises(DarkloomError, match=problem):
            deed()
    assert library.names() == ["Belt", "Door"] and read_station(library.path_of("Door")).mirror


def test_a_copy_has_the_comments_and_not_the_events(library):
    with_events(library, "Door")
    library.path_of("Door").write_text("# mine\nmirror = true\n")
    assert [library.duplicate("Door") for _ in range(2)] == ["Door copy", "Door copy 2"]
    assert library.path_of("Door copy").read_text() == "# mine\nmirror = true\n"
    assert not library.events_of("Door copy").exists()


@pytest.mark.parametrize("new", ["Gate", "DOOR"])
def test_a_rename_takes_the_events_along(library, new):
    with_events(library, "Door")
    library.rename("Door", new)
    assert sorted(it.name for it in library.folder.iterdir()) == [f"{new}.events", f"{new}.toml"]


def test_a_station_whose_events_cannot_move_keeps_its_name(library, monkeypatch):
    def move(old, new):
        if old.is_dir():
            raise PermissionError(13, "In use")
        old.replace(new)

    with_events(library, "Door")
    monkeypatch.setattr(library_module, "replace_patiently", move)
    with pytest.raises(FileError, match="In use"):
        library.rename("Door", "Gate")
    assert library.names() == ["Door"]


def test_the_events_of_a_deleted_station_stay_and_no_other_takes_them_over(library):
    with_events(library, "Station 1")
    data = library.delete("Station 1")
    assert (library.events_of("Station 1") / "events.csv").read_text() == "kept"
    assert library.last_open() == "Station 2"
    with pytest.raises(FileError, match="events of an earlier station"):
        library.make("station 1", Station())
    assert [library.restore("Station 1", data) for _ in range(2)] == ["Station 1", "Station 2"]
    assert read_station(library.path_of("Station 1")).mirror


def test_a_save_keeps_what_was_edited_by_hand_meanwhile(library):
    path, before = library.path_of(library.make("Door", Station())), Station()
    path.write_text("# mine\nmirror = true\nthreshold = 0.4\n[outputs]\ncsv = true\n")
    after = replace(before, threshold=0.6, outputs=OutputOptions(json_lines=True))
    both = Station(mirror=True, threshold=0.6, outputs=OutputOptions(csv=True, json_lines=True))
    assert save_changes(path, before, after) == read_station(path) == both
    assert "# mine" in path.read_text()


@pytest.mark.parametrize("text", ["mirror = ", "format = 99"])
def test_a_save_leaves_a_file_alone_that_it_cannot_read(library, text):
    (path := library.path_of(library.make("Door", Station()))).write_text(text)
    with pytest.raises(FileError):
        save_changes(path, Station(), Station(mirror=True))
    assert path.read_text() == text
