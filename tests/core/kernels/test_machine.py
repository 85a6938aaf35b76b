"""The engine fits itself to the machine that it finds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import darkloom
from darkloom.kernels import cores
from darkloom.kernels.cpu.device import Cpu


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 12),
        ({"cpu.max": "max 100000\n"}, 12),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "6400000 100000\n"}, 12),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 12),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_threads_follow_affinity_and_a_containers_quota(tmp_path, monkeypatch, files, threads):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "_CONTROL_GROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(12)), raising=False)
    assert Cpu().threads == threads


@pytest.mark.skipif(sys.platform != "linux", reason="needs XDG_CACHE_HOME to move the cache")
def test_compiled_kernels_are_kept_outside_the_install_if_there_is_room(tmp_path):
    install, cache = tmp_path / "install", tmp_path / "cache"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(darkloom.__file__).parent, install / "darkloom", ignore=ignore)
    before = set(install.rglob("*"))
    environment = {**os.environ, "PYTHONPATH": str(install), "XDG_CACHE_HOME": str(cache)}
    del environment["NUMBA_CACHE_DIR"]
    code = "from darkloom.kernels.cpu.thread_pool import WORK; print(WORK.compiled.cache_hits)"
    command = [sys.executable, "-B", "-c", code]

    def hits(**changes):
        return int(subprocess.check_output(command, env=environment | changes))

    assert hits() == 0
    assert set(install.rglob("*")) == before
    assert any(cache.rglob("*.nbc"))
    assert hits(PYTHONPATH=str(install.rename(tmp_path / "moved"))) == 1
    # With a cache folder that cannot be written, it compiles once more, and then never again.
    environment |= {"PYTHONPATH": str(tmp_path / "moved"), "TMPDIR": str(tmp_path)}
    assert [hits(XDG_CACHE_HOME=os.devnull) for _ in range(2)] == [0, 1]
    assert any((tmp_path / f"darkloom-cache-{os.geteuid()}").rglob("*.nbc"))
