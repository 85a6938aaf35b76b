"""A detector in a process pool, and in a forked child."""

import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest

from darkloom import Detector
from support.watching import LAST_FRAME, block_detector, block_in_cell


def test_a_detector_goes_to_a_process_pool_without_its_files(tmp_path):
    detector = Detector.load(cfg := block_detector(tmp_path / "m"))
    cfg.with_suffix(".weights").unlink()
    pictures = [block_in_cell(column) for column in range(6)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        theirs = list(pool.map(detector.detect, pictures))
    assert theirs == [detector.detect(picture) for picture in pictures]
    assert [round(found.xyxy[0]) for [found] in theirs] == [0, 20, 40, 60, 80, 100]


def test_a_network_is_built_once_for_all_copies_unless_it_has_a_state(tmp_path):
    sent = pickle.dumps(Detector.load(block_detector(tmp_path / "plain")))
    assert pickle.loads(sent).predictor is pickle.loads(sent).predictor
    recurrent = Detector.load(block_detector(tmp_path / "recurrent", LAST_FRAME))
    first, second = copy.deepcopy(recurrent), copy.deepcopy(recurrent)
    assert first.detect(block_in_cell(0)) == second.detect(block_in_cell(1)) == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_another_thread_detects_can_detect(tmp_path):
    detector, picture = Detector.load(block_detector(tmp_path / "m")), block_in_cell(2)
    expected, is_inside = detector.detect(picture), threading.Event()

    def hold():
        with detector.predictor.network.lock:
            is_inside.set()
            threading.Event().wait(0.2)

    def detect():
        os._exit(0 if detector.detect(picture) == expected else 1)

    (thread := threading.Thread(target=hold)).start()
    is_inside.wait()
    (child := multiprocessing.get_context("fork").Process(target=detect)).start()
    child.join(20)
    child.kill()
    thread.join()
    assert child.exitcode == 0 and detector.detect(picture) == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_fork_lets_the_thread_that_it_waits_for_use_a_pool():
    """In a process of its own, since it matters which module is imported first."""
    script = """if True:
        import contextlib, os, threading, time, types
        from darkloom.models.locking import NetworkLock
        from concurrent.futures import ThreadPoolExecutor

        lock = NetworkLock(types.SimpleNamespace(active=contextlib.nullcontext))
        def detect():
            with lock:
                is_inside.set()
                time.sleep(0.2)
                ThreadPoolExecutor().submit(int).result()
        is_inside = threading.Event()
        threading.Thread(target=detect).start()
        is_inside.wait()
        os.fork()
        os._exit(0)"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=20)
