"""A simulated labeller, which labelling.py runs on today's code or on the first release's.

It keeps a suggestion of IoU 0.7 or more, and counts presses, releases of a drag, and keys:

| Work | Actions |
|---|---|
| Drawing a box | 2 |
| Clicking an object whose preview is right | 1, and 1 for each step through part and whole |
| Either, starting inside another shape | 1 more |
| Another class than the last | 1 |
| Mending a suggestion's class | 2 |
| Deleting suggestions | 1 each to select them, and 1 |
| Finishing a picture | 1 |

It waits for suggestions. The learner trains a round after the pictures in `ROUNDS`.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from darkloom.datasets.records import Split
from darkloom.project.edits import AddClass, Compound, SetSplit
from darkloom.project.edits.bulk_edits import AddBoxes, DeleteBoxes, NewBox
from darkloom.project.edits.label_edits import FinishPicture, KeepBoxes
from darkloom.project.project import Project
from darkloom.project.suggestions import learning
from darkloom.project.suggestions.lookahead import Lookahead
from darkloom.vision.boxes import Box, pairwise_iou
from darkloom_app.worker_process import start_worker

RIGHT_IOU, THRESHOLD = 0.7, 0.5
ROUNDS = range(10, 100, 15)


class NoHelp:
    def arrive(self, picture, done):
        pass

    def click(self, picture, class_id, true):
        """The right box, and the keys that it takes to step to it."""

    def made(self, picture):
        pass

    def shown(self, boxes):
        return [it for it in boxes if it.score is not None and it.score >= THRESHOLD]


class ReleaseHelp(NoHelp):
    def __init__(self, project):
        self.lookahead, self.learner = Lookahead(project), learning.Learner(project, start_worker)

    def poll(self, revision):
        self.learner.tend(learning.Choices(), revision, may_work=True)

    def advance(self):
        return self.learner.model and self.lookahead.advance(self.learner.model, explore=False)

    def arrive(self, picture, done):
        before = self.learner.model
        if done in ROUNDS:
            self.poll(done)
            while self.learner.model == before:
                time.sleep(0.2)
                self.learner._round.poll()
                if not self.learner._round.state.is_active:
                    self.rest(done)
        self.lookahead.visit(picture.id)
        while self.advance():
            pass

    def rest(self, revision):
        self.learner.tend(learning.Choices(), revision, may_work=False)


class TodaysHelp(ReleaseHelp):
    def __init__(self, project, cache):
        from assisting import assistant

        from darkloom.project.suggestions.similar import SimilarObjects

        self.project, self.assistant = project, assistant(cache)
        self.lookahead = Lookahead(project)
        self.learner = learning.BackgroundTraining(project, start_worker)
        self.lookahead.similar = SimilarObjects(project, self.assistant)
        self.took_over = None

    def poll(self, revision, may_work=True):
        self.learner.poll(learning.SuggestionSettings(), revision, may_work=may_work)

    def rest(self, revision):
        self.poll(revision, may_work=False)

    def advance(self):
        return self.lookahead.advance(self.learner.model, "cpu", explore=False)

    def arrive(self, picture, done):
        super().arrive(picture, done)
        if self.lookahead.contest.has_learner_won:
            self.took_over = self.took_over or done

    def click(self, picture, class_id, true):
        from darkloom.assist.prompting import at_click
        from darkloom.assist.sam import QUICK_SIDE, Click
        from darkloom.project.suggestions.sizes import size_prior

        encoding = self.assistant.encoding(picture.key, picture.key.whole, QUICK_SIDE)
        prior = size_prior(self.project, picture.key.size, class_id)
        choices = at_click(self.assistant.sam(), encoding, Click(*true.centre), prior)
        for steps in 0, 1, -1:
            if (it := choices.stepped(steps).segment) and iou(it.box, true) >= RIGHT_IOU:
                return it.box, abs(steps)
        return None

    def made(self, picture):
        self.lookahead.follow_labels(picture)

    def shown(self, boxes):
        from darkloom.project.duplicate_boxes import distinct

        return distinct(super().shown(boxes), [it for it in boxes if it.score is None])


def iou(first, second):
    return pairwise_iou(first, second)[0, 0]


class Labeller:
    def __init__(self, project, help):
        self.project, self.help, self.actions, self.class_id = project, help, Counter(), None
        self._objects = {}

    def finish(self, picture, truth):
        todo, approved = list(truth), set()
        while True:
            self._approve(picture, todo, approved)
            if not todo:
                break
            todo.sort(key=lambda it: (it[0] != self.class_id, it[0], it[1].area))
            self._make(picture, *todo.pop(0))
        while wrong := [it.id for it in self._shown(picture) if it.id not in approved]:
            self.actions["deleting"] += len(wrong) + 1
            self.project.apply(DeleteBoxes(wrong))
        self.actions["finishing"] += 1
        self.project.apply(FinishPicture(picture.id, self._shown(picture)))

    def _shown(self, picture):
        return self.help.shown(self.project.boxes(picture.id))

    def _approve(self, picture, todo, approved):
        shown = self._shown(picture)
        # One that has gone since, as under a new label, is an object to label after all.
        for id in approved - {it.id for it in shown}:
            approved.remove(id)
            todo.append(self._objects.pop(id))
        for box in (it for it in shown if it.id not in approved):
            best = max(todo, key=lambda it: iou(box.box, it[1]), default=None)
            if best and iou(box.box, best[1]) >= RIGHT_IOU:
                todo.remove(best)
                if best[0] == box.class_id:
                    approved.add(box.id)
                    self._objects[box.id] = best
                else:
                    self.actions["mending classes"] += 2
                    self.project.apply(KeepBoxes([replace(box, class_id=best[0])]))
                    self.class_id = best[0]

    def _make(self, picture, class_id, true):
        boxes = self.project.boxes(picture.id)
        there = [it for it in boxes if it.score is None] + self.help.shown(boxes)

        def is_covered(*point):
            return any(it.box.contains(*point) for it in there)

        corners = [(x, y) for x in true[::2] for y in true[1::2]]
        ways = [(2 + all(is_covered(*it) for it in corners), "drawing", true)]
        if clicked := self.help.click(picture, self.class_id, true):
            ways.append((1 + clicked[1] + is_covered(*true.centre), "clicking", clicked[0]))
        cost, way, box = min(ways, key=lambda it: it[0])
        self.actions[way] += cost
        self.actions["choosing classes"] += class_id != self.class_id
        self.class_id = class_id
        self.project.apply(AddBoxes([NewBox(picture.id, class_id, box)]))
        self.help.made(picture)


def label(folder, kind, cache=None):
    """`folder` has a project of unlabelled pictures, and the truth about them."""
    classes, truth = json.loads((folder / "truth.json").read_text())
    with Project.open(folder / kind) as project:
        pictures = project.pictures()
        ids = project.apply(Compound([AddClass(name) for name in classes])).touched.created
        project.apply(SetSplit([it.id for it in pictures], Split.TRAIN))
        project.edited_pictures.clear()  # As when it is opened.
        helps = {"hand": NoHelp, "release": lambda: ReleaseHelp(project)}
        help = helps.get(kind, lambda: TodaysHelp(project, cache and Path(cache)))()
        labeller, totals = Labeller(project, help), []
        for done, picture in enumerate(pictures):
            help.arrive(picture, done)
            labeller.finish(picture, [(ids[n], Box(*box)) for n, box in truth[picture.name]])
            totals.append(labeller.actions.total())
        took_over = getattr(help, "took_over", None)
    return {"actions": labeller.actions, "totals": totals, "learner took over at": took_over}


if __name__ == "__main__":
    print(json.dumps(label(Path(sys.argv[1]), *sys.argv[2:])))
