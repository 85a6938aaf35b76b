"""Inputs that have troubled users of other tools, at their real size."""

import sys

import pytest

from darkloom import DarkloomError, Detector
from darkloom.datasets import scanning
from darkloom.datasets.formats import read_dataset
from darkloom.errors import Cancelled
from darkloom.project import library
from darkloom.project.importing import rescans
from support.labels import notes_of, picture_bytes


@pytest.mark.skipif(sys.platform == "win32", reason="making links needs a privilege on Windows")
def test_a_folder_of_100_000_pictures_opens_on_a_few_and_its_reading_can_be_cancelled(
    tmp_path, monkeypatch
):
    def cancel(activity, done, total):
        if done > 5_000:
            raise Cancelled

    (tmp_path / "a.jpg").write_bytes(picture_bytes("a", size=(32, 24)))
    for folder in (tmp_path / "many" / str(n) for n in range(100)):
        folder.mkdir(parents=True)
        for n in range(1_000):
            (folder / f"{n}.jpg").symlink_to("../../a.jpg")
    read, read_bytes = [], scanning.read_bytes
    monkeypatch.setattr(scanning, "read_bytes", lambda *it: read.append(it) or read_bytes(*it))
    monkeypatch.setattr(library, "library_folder", lambda: tmp_path / "library")
    with library.open_folder(tmp_path / "many")[0] as project:
        assert project.pictures()[0].name == "0/0.jpg" and 0 < len(read) < 1_000
        with pytest.raises(Cancelled):
            rescans.rescan(project, *rescans.watched_folders(project), cancel)
        assert len(read) < 10_000 and project.pictures()


def test_the_empty_box_in_bccd_is_named_and_left_out(real_data):
    file = next((real_data / "datasets" / "bccd").rglob("BloodImage_00338.xml"))
    reading = read_dataset(file)
    (note,) = notes_of(reading)
    assert note.startswith("BloodImage_00338.xml:") and "zero or negative size" in note
    (picture,) = reading.dataset.pictures
    assert len(picture.annotations) == file.read_text("utf-8").count("<object>") - 1


@pytest.mark.parametrize("page", [None, b"<html><body>404: Not Found</body></html>\n"])
def test_half_a_download_or_an_error_page_is_refused_with_both_sizes(real_data, tmp_path, page):
    cfg = real_data / "models" / "yolo-fastest-1.1" / "yolo-fastest-1.1.cfg"
    whole = cfg.with_suffix(".weights").read_bytes()
    size = (tmp_path / "x.weights").write_bytes(page or whole[: len(whole) // 2])
    cause = "It is text" if page else "It is cut short"
    with pytest.raises(
        DarkloomError, match=f"has {size:,} bytes, but .* needs {len(whole):,}. {cause}"
    ):
        Detector.load(cfg, tmp_path / "x.weights")
