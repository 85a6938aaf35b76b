"""Edits, undo and redo in any order, against a plain model that undoes by remembering."""

import itertools
import shutil

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from msgspec.structs import replace
from PySide6.QtWidgets import QWidget

from darkloom.datasets.records import Split, Status
from darkloom.project import edits, suggestions
from darkloom.project.edits import bulk_edits, class_edits, label_edits
from darkloom.project.project import Project
from darkloom.vision.boxes import Box
from darkloom_app.background import wait_for_threads
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.opening import Contents
from support.labels import lay_out, picture_bytes, project_of
from support.plain_project import PlainBox, PlainProject, Refused

SIZE, CONTENTS = (640, 480), {1: "a", 2: "a", 3: "c", 4: "d"}
INSIDE, OVER_THE_EDGE, OUTSIDE = (10, 20, 30.5, 40), (600, -5, 700, 90), (650, 0, 700, 9)

a_picture = st.sampled_from(list(CONTENTS))
pictures = st.lists(a_picture, min_size=1, max_size=3)
a_place = st.integers(0, 11)
"""Among the boxes or classes that there are by then."""
places = st.lists(a_place, min_size=1, max_size=3)
names = st.sampled_from(["cat", "dog", "bird", "<b>fish</b>", ""])
corners = st.sampled_from([INSIDE, (100, 100, 300, 200), OVER_THE_EDGE, OUTSIDE])
sketches = st.tuples(a_picture, a_place, corners, st.sampled_from([None, 0.3, 0.5, 0.9]))


def read(project):
    infos, classes = project.pictures(), project.classes()
    boxes = (box for picture in infos for box in project.boxes(picture.id))
    return PlainProject(
        SIZE,
        CONTENTS,
        {info.id: info.status for info in infos},
        {info.id: info.split for info in infos},
        {info.id: (info.name, info.colour) for info in classes},
        [info.id for info in classes],
        {b.id: PlainBox(b.picture_id, b.class_id, b.box, b.score, b.difficult) for b in boxes},
    )


class Editing(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        self.owner = QWidget()
        self.open(folder)
        self.model = read(self.project)
        self.ids_used = {"box": set(), "class": set(self.model.classes)}

    def open(self, folder):
        self.project = Project.open(folder)
        self.document = Document(self.owner, Contents.read(self.project))
        self.past, self.future, self.gesture = [], [], None

    def teardown(self):
        assert wait_for_threads(60)
        self.project.close()

    def make(self, edit, expectation, gesture=None, creates=None):
        """`expectation` changes a copy of the model. It is given new ids if the edit `creates`."""
        touched, after = self.document.apply(edit, gesture), self.model.copy()
        created = touched.created if touched else []
        try:
            expectation(after, *[itertools.chain(created, [0])] * bool(creates))
        except Refused:
            assert touched is None
            return
        assert touched is not None
        if creates:
            assert not self.ids_used[creates] & set(created)
            self.ids_used[creates] |= set(created)
        assert {
            id for id in CONTENTS if _about(id, after) != _about(id, self.model)
        } <= touched.pictures
        # An edit that ends up changing nothing may still count as a step.
        if after != self.model or touched.pictures or touched.classes:
            if gesture is None or gesture != self.gesture:
                self.past.append(self.model)
            self.model, self.future, self.gesture = after, [], gesture

    def kind(self, place):
        return self.model.order[place % len(self.model.order)] if self.model.order else 99

    def box_ids(self, places):
        ids = sorted(self.model.boxes) or [99]
        return [ids[place % len(ids)] for place in places]

    @initialize(sketches=st.lists(sketches, min_size=5, max_size=8))
    def begin(self, sketches):
        self.draw(sketches)

    @rule(sketches=st.lists(sketches, min_size=1, max_size=4))
    def draw(self, sketches):
        boxes = [PlainBox(id, self.kind(place), *rest) for id, place, *rest in sketches]
        new = [bulk_edits.NewBox(b.picture, b.kind, Box(*b.corners), score=b.score) for b in boxes]
        self.make(bulk_edits.AddBoxes(new), lambda m, ids: m.add_boxes(boxes, ids), creates="box")

    @precondition(lambda self: self.model.boxes)
    @rule(place=a_place, lefts=st.lists(st.integers(0, 9), min_size=1, max_size=3))
    def nudge(self, place, lefts):
        [id] = self.box_ids([place])
        [info] = [b for b in self.project.boxes(self.model.boxes[id].picture) if b.id == id]
        for box in (Box(left, 5, 50, 60) for left in lefts):
            edit = label_edits.KeepBoxes([replace(info, box=box)], in_passing=True)
            self.make(edit, lambda m, box=box: m.change_boxes([id], corners=box, score=None), id)

    @rule(places=places, to=a_place, how=st.sampled_from(["delete", "reclass", "flag", "accept"]))
    def change_boxes(self, places, to, how):
        ids, kind = self.box_ids(places), self.kind(to)
        choices = {
            "delete": (bulk_edits.DeleteBoxes(ids), lambda m: m.delete_boxes(ids)),
            "reclass": (
                bulk_edits.ReclassBoxes(ids, kind),
                lambda m: m.change_boxes(ids, kind=kind),
            ),
            "flag": (bulk_edits.MarkDifficult(ids), lambda m: m.change_boxes(ids, difficult=True)),
            "accept": (bulk_edits.AcceptBoxes(ids), lambda m: m.accept_boxes(ids)),
        }
        self.make(*choices[how])

    @rule(picture=a_picture, is_empty=st.booleans())
    def finish(self, picture, is_empty):
        shown = [b for b in self.project.boxes(picture) if not is_empty and (b.score or 0) >= 0.5]
        edit = label_edits.FinishPicture(picture, shown)
        self.make(edit, lambda m: m.finish(picture, [box.id for box in shown]))

    @rule(ids=pictures)
    def accept_suggestions(self, ids):
        self.make(bulk_edits.AcceptSuggestions(ids, 0.5), lambda m: m.accept(ids, 0.5))

    @rule()
    def discard_suggestions(self):
        guesses = [id for id, box in self.model.boxes.items() if box.score]
        self.make(suggestions.DiscardSuggestions(), lambda m: m.delete_boxes(guesses))

    @rule(ids=pictures, status=st.sampled_from(Status))
    def mark(self, ids, status):
        self.make(edits.SetStatus(ids, status), lambda m: m.mark(ids, status))

    @rule(ids=pictures, split=st.sampled_from(Split))
    def move(self, ids, split):
        self.make(edits.SetSplit(ids, split), lambda m: m.move(ids, split))

    @rule(id=a_picture, how=st.sampled_from(["clear", "review", "remove"]))
    def change_pictures(self, id, how):
        choices = {
            "clear": (bulk_edits.ClearPictures([id]), lambda m: m.clear([id])),
            "review": (edits.ReviewDonePictures(), lambda m: m.review()),
            "remove": (bulk_edits.RemovePictures([id]), lambda m: m.remove(id)),
        }
        self.make(*choices[how])

    @rule(name=names)
    def add_class(self, name):
        self.make(
            edits.AddClass(name), lambda m, ids: m.name_class(next(ids), name), creates="class"
        )

    @rule(place=a_place, name=names, how=st.sampled_from(["rename", "recolour", "put first"]))
    def change_class(self, place, name, how):
        id, red = self.kind(place), "#ff0000"
        choices = {
            "rename": (edits.RenameClass(id, name), lambda m: m.rename_class(id, name)),
            "recolour": (class_edits.RecolourClass(id, red), lambda m: m.recolour_class(id, red)),
            "put first": (class_edits.ReorderClasses([id]), lambda m: m.put_class_first(id)),
        }
        self.make(*choices[how])

    @rule(place=a_place, heir=st.none() | a_place)
    def drop_class(self, place, heir):
        id, into = self.kind(place), self.kind(heir or 0)
        if heir is None:
            self.make(class_edits.DeleteClass(id), lambda m: m.delete_class(id))
        else:
            self.make(class_edits.MergeClass(id, into), lambda m: m.merge_class(id, into))

    @rule(undos=st.integers(0, 8), redos=st.integers(0, 8))
    def undo_and_redo(self, undos, redos):
        for _ in range(undos):
            self.retrace(self.document.undo, self.past, self.future)
        for _ in range(redos):
            self.retrace(self.document.redo, self.future, self.past)

    def retrace(self, action, source, target):
        action()
        if source:
            target.append(self.model)
            self.model, self.gesture = source.pop(), None
        self.the_project_is_as_the_model()

    @precondition(lambda self: len(self.past) > 8)
    @rule()
    def go_back_to_the_start_and_reopen(self):
        self.undo_and_redo(len(self.past), len(self.past))
        self.teardown()
        self.open(self.project.folder)

    @invariant()
    def the_project_is_as_the_model(self):
        document = self.document
        assert read(self.project) == self.model
        assert (document.can_undo, document.can_redo) == (bool(self.past), bool(self.future))
        assert document.picture_ids.tolist() == sorted(self.model.statuses)
        assert [info.id for info in document.classes] == self.model.order
        assert {
            id: document.picture(id).status for id in self.model.statuses
        } == self.model.statuses


def _about(picture, model):
    return model.statuses.get(picture), model.splits.get(picture), model.on(picture)


def test_edits_undo_and_redo_follow_a_plain_model(qapp, home, tmp_path):
    files = {"b.jpg": picture_bytes("a.jpg"), "classes.txt": "cat\ndog\nbird"}
    source = lay_out(tmp_path / "in", "a.jpg", "c.jpg", "d.jpg", files=files)
    project_of(tmp_path / "blank", source).close()
    copies = (shutil.copytree(tmp_path / "blank", tmp_path / str(n)) for n in itertools.count())
    run_state_machine_as_test(
        lambda: Editing(next(copies)), settings=settings(max_examples=12, stateful_step_count=30)
    )
