"""The record of which label files hold a model's output."""

import pytest

from darkloom.datasets.formats import read_dataset
from darkloom.datasets.predictions import RECORD, PredictedBox, PredictionRecords, record_prediction
from darkloom.errors import FileError
from support.labels import lay_out


def predict(label, lines=1):
    content = b"0 0.5 0.5 0.25 0.25\n" * lines
    record_prediction(label, content, [PredictedBox("猫", 0.5, 0.5, 0.25, 0.25, 0.8)] * lines, "m")
    label.write_bytes(content)


def test_a_line_that_was_cut_short_anywhere_spoils_no_other(tmp_path):
    predict(tmp_path / "a.txt")
    line = (tmp_path / RECORD).read_bytes()
    (tmp_path / RECORD).write_bytes(b"\n".join(line[:end] for end in range(len(line) - 1)))
    predict(tmp_path / "b.txt")
    records = PredictionRecords()
    assert [records.is_unchanged(tmp_path / name) for name in ("a.txt", "b.txt")] == [False, True]


def test_a_damaged_record_does_not_turn_predictions_into_labels(tmp_path):
    predict(lay_out(tmp_path, "a.jpg") / "a.txt")
    (tmp_path / RECORD).write_bytes((tmp_path / RECORD).read_bytes().replace(b'"boxes"', b"boxes"))
    with pytest.raises(FileError, match=rf"{RECORD}:1: is damaged"):
        read_dataset(tmp_path)


def test_a_file_that_a_person_emptied_is_a_negative_among_predictions(tmp_path):
    lay_out(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    for name, lines in (("a.txt", 1), ("b.txt", 1), ("c.txt", 0)):
        predict(tmp_path / name, lines)
    (tmp_path / "b.txt").write_text("")
    statuses = [picture.status for picture in read_dataset(tmp_path).dataset.pictures]
    assert statuses == ["suggested", "done", "unlabelled"]
