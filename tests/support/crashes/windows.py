"""Kills the window during edits and imports, and looks at what each kill has left."""

import gc
import json
import os
import signal
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from darkloom.project import backups, library
from darkloom.project.project import Project
from darkloom_app.background import wait_for_threads
from darkloom_app.open_project import storing
from darkloom_app.suggestions import suggester
from support.crashes import Waiter, be_trial
from support.crashes.labeller import WEIGHTS, Labeller, make_source
from support.disks import run_sql, sound_copy
from support.user import User

KILLS_A_PROJECT = 10
MOST_ACTIONS = 3

_LABELS = """
SELECT pictures.name, status, classes.name, "left", top, "right", bottom FROM pictures
LEFT JOIN boxes ON picture_id = pictures.id LEFT JOIN classes ON boxes.class_id = classes.id
"""


def stored_labels(database):
    """Read without Darkloom's code."""
    if not database.exists():
        return {}
    with sound_copy(database) as copy:
        rows = run_sql(copy, _LABELS) if run_sql(copy, "SELECT * FROM sqlite_master") else []
    labels = {name: [status, []] for name, status, *_ in rows}
    for name, _, kind, *corners in rows:
        if kind:
            labels[name][1] = sorted([*labels[name][1], [kind, *map(round, corners)]])
    return labels


class Trial:
    def __init__(self, folder, seed):
        self.folder, self.random = folder, Random(seed)
        self.user = User(Waiter())
        self.tally, self.took_s = Counter(), {}
        self.action = None
        self.user.start()
        self._rehearse()

    def _rehearse(self):
        """Loads all that a window needs, and learns how long each action takes."""
        for name in ("first rehearsal", "second rehearsal"):
            source = self.folder / name
            labeller = Labeller(self.user, {}, Random(0), self.folder, self._hear)
            labeller.open(source, make_source(source))
            for action in WEIGHTS:
                labeller.act(action)
            self.user.click("Projects")
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            assert wait_for_threads(60)
        storing._writer.shutdown()
        storing._writer = ThreadPoolExecutor(1)
        QApplication.processEvents()
        gc.collect()
        gc.freeze()  # Or each child would copy all the memory by collecting it.

    def _hear(self, message):
        if "begins" in message:
            self.action, self.coming = message["begins"], message["labels"]
        else:
            self.took_s[self.action] = message["took_s"]
            self.action, self.shown = None, self.coming

    def new_project(self, name):
        self.source = self.folder / name
        self.first_labels = make_source(self.source, 4)
        self.home = library.library_folder() / name
        self.shown, self.history = {}, []

    def kill_once(self):
        # A project's first window dies while it is still making the project.
        last = self.random.randint(1, MOST_ACTIONS) if self.history else 0
        share, seed = self.random.uniform(0, 1.1), self.random.getrandbits(32)
        reading, writing = os.pipe()
        self.action, begun = None, -1
        if not (child := os.fork()):
            self._be_the_window(writing, seed)
        os.close(writing)
        with os.fdopen(reading) as messages:
            for line in (line for line in messages if line.endswith("\n")):
                self._hear(json.loads(line))
                self.history.append(self.coming)
                if self.action and (begun := begun + 1) == last:
                    time.sleep(share * self.took_s[self.action])
                    os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        self._judge()

    def _be_the_window(self, pipe, seed):
        def tell(message):
            os.write(pipe, json.dumps(message).encode() + b"\n")

        try:
            labeller = Labeller(self.user, self.shown, Random(seed), self.folder, tell)
            path = self.home if self.shown else self.source
            labeller.open(path, self.shown or self.first_labels)
            assert self.user.project.folder == self.home
            while True:
                labeller.act()
        except BaseException:
            traceback.print_exc()
        os._exit(1)

    def _judge(self):
        found = stored_labels(self.home / "darkloom.db")
        allowed = [self.shown, self.coming] if self.action else [self.shown]
        assert found in allowed, f"Killed in {self.action}. Found {found}, not one of {allowed}."
        outcome = "not stored" if found == self.shown else "stored"
        self.tally[f"{self.action}, {outcome}" if self.action else "between actions"] += 1
        self.shown = found

    def finish_project(self):
        for backup in backups.list_backups(self.home):
            assert stored_labels(backup.path) in self.history
        if self.shown:
            with Project.open(self.home) as project:
                assert all(picture.path.is_file() for picture in project.pictures())
                assert project.summary().boxes == sum(len(it[1]) for it in self.shown.values())


def trial(folder, kills, seed):
    QApplication([])
    suggester.INTERVAL_MS = 2**31 - 1  # The learner would start workers that outlive the trial.
    killer = Trial(folder, seed)
    for first in range(0, kills, KILLS_A_PROJECT):
        killer.new_project(f"project{first}")
        for _ in range(min(KILLS_A_PROJECT, kills - first)):
            killer.kill_once()
        killer.finish_project()
    return dict(sorted(killer.tally.items()))


if __name__ == "__main__":
    be_trial(trial)
