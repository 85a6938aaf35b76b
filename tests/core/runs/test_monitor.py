import sys
import threading

import pytest

from darkloom.errors import DarkloomError
from darkloom.runs import events, monitor
from darkloom.runs.launch import claim, launch
from darkloom.runs.monitor import RunMonitor, RunState
from support.runs import wait_for


def test_the_state_follows_a_workers_life(run):
    watcher, writer = RunMonitor(run), events.EventWriter(run.events_file)

    def after(*new):
        for event in new:
            writer.write(event)
        assert watcher.poll() == list(new)
        assert RunMonitor(run).state == watcher.state  # A window opened only now sees the same.
        return watcher.state

    for ending, state in [([events.Ended("stopped", "Stopped.")], "stopped"), ([], "died")]:
        claim(run)
        assert after() == "starting"
        with run.lock():
            started = events.Started(run.control().launched)
            assert after(started, events.Activity("Compiling")) == "starting"
            assert watcher.message == "Compiling"
            assert after(events.Progress(1, 1.0, 1.0, 1.0, 0.5)) == "running"
            run.send("pause")
            assert after(events.Paused()) == "paused"
            assert after(events.Continued()) == "running"
            with pytest.raises(DarkloomError, match="being trained already"):
                claim(run)
            after(*ending)
        assert after() == state and watcher.state.can_resume


def test_a_launch_clears_old_commands_but_not_new_ones(run):
    run.send("stop")
    claim(run)
    assert run.control().command == "go"
    run.send("stop")
    assert run.control().command == "stop" and RunMonitor(run).state == RunState.STARTING


def test_a_worker_that_never_comes_is_given_up(run, monkeypatch):
    claim(run)
    monkeypatch.setattr(monitor, "LAUNCH_PATIENCE_S", 0)
    assert RunMonitor(run).state == RunState.DIED


def test_a_worker_that_crashes_at_once_is_noticed_and_logged(run, monkeypatch):
    monkeypatch.setattr(monitor, "LAUNCH_PATIENCE_S", 1e9)
    launch(run, [sys.executable, "-c", "import no_such_library"])
    watcher = RunMonitor(run)
    wait_for(watcher, lambda: watcher.state == RunState.DIED, patience_s=30)
    assert "worker.log" in watcher.message and "no_such_library" in run.log_file.read_text()


def test_a_missing_program_is_reported(run, tmp_path):
    with pytest.raises(DarkloomError, match="could not be started"):
        launch(run, [str(tmp_path / "gone")])
    assert RunMonitor(run).state.can_resume


def test_a_watcher_trying_the_lock_does_not_keep_a_worker_out(run):
    probe = run.lock()
    holding = threading.Event()

    def hold_briefly():
        with probe:
            holding.set()
            threading.Event().wait(0.1)

    threading.Thread(target=hold_briefly).start()
    holding.wait()
    with run.lock():
        assert run.has_worker()
    assert not run.has_worker()
