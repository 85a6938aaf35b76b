"""Somebody who labels and imports without end, and says what the project should hold."""

import shutil
import time
from pathlib import Path

from darkloom.project import backups
from darkloom_app.widgets.boxes import box_of
from support.labelling import let_go
from support.labels import lay_out, picture_bytes

CLASSES = ("cat", "dog")
WEIGHTS = {"draw": 5, "reclass": 1, "delete": 1, "empty": 1, "undo": 2, "add": 3, "back_up": 1}
UNLABELLED = ["unlabelled", []]


def make_source(folder, count=2):
    """Pictures with a dog each, and their labels as a `Labeller` keeps them."""
    names = [f"{folder.name}-{number}" for number in range(count)]
    files = {f"{name}.png": picture_bytes(name, ".png", (120, 90)) for name in names}
    files |= {f"{name}.txt": "1 .5 .5 .5 .2" for name in names}
    lay_out(folder, files=files | {"classes.txt": "\n".join(CLASSES)})
    return {f"{name}.png": ["done", [["dog", 30, 36, 90, 54]]] for name in names}


class Labeller:
    """`labels` has each picture's status and boxes by its name, and owes nothing to the store.

    `tell` hears of each action before it begins, and again once the window shows its result.
    """

    def __init__(self, user, labels, random, folder, tell):
        self.user, self.labels, self.random = user, labels, random
        self.folder, self.tell = folder, tell
        self.past = []

    def open(self, path, labels):
        self.begin("open", labels)
        self.user.window.open(path)
        self.user.wait_until(lambda: self.user.workspace)
        assert len(self.user.workspace.document.picture_ids) == len(labels)
        self.end()
        self.user.workspace.show_page("Label")

    def act(self, action=None):
        if self.random.random() < 0.3:
            self.user.press(self.random.choice("AD"))
        self.check_canvas()
        getattr(self, action or self.random.choices([*WEIGHTS], [*WEIGHTS.values()])[0])()

    def draw(self):
        kind = self.random.randrange(len(CLASSES))
        left, top = self.random.randrange(60), self.random.randrange(40)
        corners = left, top, left + self.random.randrange(9, 50), top + self.random.randrange(9, 40)
        self.user.press("Esc", str(kind + 1), "W")
        self.user.drag(*corners, release=False)
        boxes = sorted([*self.boxes, [CLASSES[kind], *corners]])
        self.edit("draw", ["done", boxes], lambda: let_go(self.user, *corners[2:]))

    def reclass(self):
        if any(name != "cat" for name, *_ in self.boxes):
            boxes = sorted(["cat", *corners] for _, *corners in self.boxes)
            self.user.press("Ctrl+A")
            self.edit("reclass", ["done", boxes], lambda: self.user.press("1"))

    def delete(self):
        if self.boxes:
            self.user.press("Ctrl+A")
            self.edit("delete", UNLABELLED, lambda: self.user.press("Del"))

    def empty(self):
        if self.labels[self.name] != ["done", []] and not self.boxes:
            self.edit("empty", ["done", []], lambda: self.user.press("N"))

    def undo(self):
        if self.past:
            self.begin("undo", self.past.pop())
            self.user.press("Ctrl+Z")
            self.end()
            self.check_canvas()

    def add(self):
        source = self.folder / f"more{self.random.getrandbits(40)}"
        labels = make_source(source)
        if self.random.random() < 0.5:
            source = Path(shutil.make_archive(source, "zip", source))
        workspace = self.user.workspace
        self.user.drop(source)
        button = self.user.find("Add them")
        self.begin("add", labels)
        self.user.click_at(button, button.rect().center())
        self.user.wait_until(lambda: len(workspace.document.picture_ids) == len(self.labels))
        self.end()
        workspace.show_page("Label")

    def back_up(self):
        self.begin("back_up", {})
        backups.back_up(self.user.project.database.path)
        self.end()

    @property
    def name(self):
        return self.user.workspace.label.picture.name

    @property
    def boxes(self):
        return self.labels[self.name][1]

    def edit(self, action, outcome, gesture):
        self.past.append({self.name: self.labels[self.name]})
        self.begin(action, {self.name: outcome})
        gesture()
        self.end()
        self.check_canvas()

    def begin(self, action, changes):
        self.labels = self.labels | changes
        self.began = time.monotonic()
        self.tell({"begins": action, "labels": self.labels})

    def end(self):
        self.tell({"took_s": time.monotonic() - self.began})

    def check_canvas(self):
        canvas = self.user.workspace.label.canvas
        self.user.wait_until(lambda: canvas.picture)
        shown = sorted([it.caption, *map(round, box_of(it.rect))] for it in canvas.shapes)
        assert shown == self.boxes, f"{self.name} shows {shown}, not {self.boxes}"
