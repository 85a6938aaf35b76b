"""A cache folder that cannot be written."""

import os
import sys
from pathlib import Path

import numba
import pytest

from darkloom.kernels import caches
from darkloom.kernels.cpu import compiling
from support.disks import filled, small_disk

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs owners and modes")

BLOCKED = Path(os.devnull, "cache")


@pytest.fixture
def private(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(caches, "_temporary_folders", lambda: [tmp_path / "tmp"])
    return tmp_path / "tmp" / f"darkloom-cache-{os.geteuid()}"


def test_the_usual_folder_is_used_if_it_can_be_and_nothing_is_made(private, tmp_path):
    assert caches.writable_cache(tmp_path / "new/cache", "x") == tmp_path / "new/cache"
    assert list(tmp_path.rglob("*")) == [private.parent]


def test_its_stand_in_is_private(private):
    assert caches.writable_cache(BLOCKED, "x") == private / "x"
    assert private.stat().st_mode & 0o777 == 0o700


def test_a_full_disk_cannot_be_written(private, tmp_path):
    with small_disk(tmp_path / "disk") as disk, filled(disk):
        assert caches.writable_cache(disk, "x") == private / "x"


@pytest.mark.parametrize("fault", ["open", "link", "owner", "open parent"])
def test_a_folder_that_others_could_fill_is_not_used(private, tmp_path, monkeypatch, fault):
    private.symlink_to(tmp_path) if fault == "link" else private.mkdir(0o700)
    if fault.startswith("open"):
        (private if fault == "open" else private.parent).chmod(0o777)
    if fault == "owner":
        other = os.geteuid() + 1
        private.rename(private.with_name(f"darkloom-cache-{other}"))
        monkeypatch.setattr(os, "geteuid", lambda: other)
    assert caches.writable_cache(BLOCKED, "x") is None


def test_a_library_is_pointed_elsewhere_only_if_need_be(private, tmp_path, monkeypatch):
    monkeypatch.setenv("ITS_CACHE", "")
    caches.redirect_cache("ITS_CACHE", tmp_path, "its")
    assert os.environ["ITS_CACHE"] == ""
    caches.redirect_cache("ITS_CACHE", BLOCKED, "its")
    assert os.environ["ITS_CACHE"] == str(private / "its")


def nothing(_):
    pass


def test_with_nowhere_to_write_kept_kernels_are_used_and_compiling_is_said_once(
    tmp_path, monkeypatch, caplog
):
    def hits(usual, writable):
        monkeypatch.setattr(compiling, "cache_folder", lambda: usual)
        monkeypatch.setattr(compiling, "writable_folder", lambda: writable)
        return compiling.Native(nothing, numba.int64).compiled.cache_hits

    compiling._say_not_kept.cache_clear()
    assert [hits(tmp_path, tmp_path), hits(tmp_path, None)] == [0, 1] and not caplog.messages
    assert [hits(BLOCKED, None), hits(BLOCKED, None), hits(BLOCKED, BLOCKED)] == [0, 0, 0]
    [said] = caplog.messages
    assert "every command compiles" in said and "NUMBA_CACHE_DIR" in said
