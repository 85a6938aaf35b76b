import zipfile

import pytest

from darkloom.datasets.formats import archives
from darkloom.datasets.formats.archives import unpacked
from darkloom.errors import Cancelled, FileError


def zip_of(folder, files):
    with zipfile.ZipFile(folder / "x.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return folder / "x.zip"


def test_zips_from_windows_and_macos_give_plain_folders(tmp_path):
    source = zip_of(tmp_path, {"set\\사진.txt": "a", "__MACOSX/set/._x": "", "set/empty/": ""})
    with unpacked(source, tmp_path / "media") as folder:
        assert [p.relative_to(folder).as_posix() for p in folder.rglob("*.*")] == ["set/사진.txt"]


def test_a_changed_zip_of_the_same_name_gets_its_own_folder(tmp_path):
    def folder_for(content):
        with unpacked(zip_of(tmp_path, {"a.txt": content}), tmp_path / "media") as folder:
            return folder

    assert folder_for("1") == folder_for("1") != folder_for("2")


@pytest.mark.parametrize(
    ("files", "problem"),
    [({"../a.txt": ""}, "leads out"), ({"a.txt": "0" * 2_000_000}, "over the limit")],
)
def test_a_refused_zip_writes_nothing(tmp_path, monkeypatch, files, problem):
    monkeypatch.setattr(archives, "SMALL_MB", 1)
    source = zip_of(tmp_path, files)
    with pytest.raises(FileError, match=problem), unpacked(source, tmp_path / "media"):
        pass
    assert list(tmp_path.iterdir()) == [source]


def test_an_import_that_is_given_up_takes_its_files_along(tmp_path):
    source = zip_of(tmp_path, {"a.txt": ""})
    with pytest.raises(Cancelled), unpacked(source, tmp_path / "media"):
        raise Cancelled
    assert list(tmp_path.iterdir()) == [source]
