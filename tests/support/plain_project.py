"""What the edits are meant to do, in dictionaries. It shares no code with the store."""

from copy import deepcopy
from dataclasses import dataclass, field, replace


class Refused(Exception):
    pass


@dataclass(frozen=True)
class PlainBox:
    picture: int
    kind: int
    corners: tuple
    score: float | None = None
    difficult: bool = False


@dataclass
class PlainProject:
    """Each dictionary is by id. Ids for what is new come from the caller."""

    size: tuple
    contents: dict
    statuses: dict
    splits: dict
    classes: dict = field(default_factory=dict)
    """Name and colour."""
    order: list = field(default_factory=list)
    boxes: dict = field(default_factory=dict)

    def copy(self):
        return deepcopy(self)

    def on(self, picture):
        return {id: box for id, box in self.boxes.items() if box.picture == picture}

    def guesses_on(self, picture):
        return {id: box for id, box in self.on(picture).items() if box.score is not None}

    def add_boxes(self, boxes, new_ids):
        self._need(*(box.kind for box in boxes))
        gainers, labels = set(), []
        for box in boxes:
            corners = tuple(
                min(max(x, 0), side) for x, side in zip(box.corners, self.size * 2, strict=True)
            )
            if box.picture in self.statuses and corners[0] < corners[2] and corners[1] < corners[3]:
                self.boxes[next(new_ids)] = replace(box, corners=corners)
                gainers.add(box.picture)
                labels += [(box.picture, corners)] * (box.score is None)
        for picture, corners in labels:
            for id, guess in self.guesses_on(picture).items():
                if guess.corners == corners:
                    del self.boxes[id]
        for picture in gainers:
            if self.statuses[picture] != "done":
                guesses = self.guesses_on(picture)
                waits = guesses and (self.splits[picture] == "train" or guesses == self.on(picture))
                self.statuses[picture] = "suggested" if waits else "done"

    def delete_boxes(self, ids):
        for box in [self.boxes.pop(id) for id in set(ids) & set(self.boxes)]:
            is_done, left = self.statuses[box.picture] == "done", self.on(box.picture)
            if box.score is not None and is_done:
                continue
            if not left:
                self.statuses[box.picture] = "unlabelled"
            elif is_done and left == self.guesses_on(box.picture):
                self.statuses[box.picture] = "suggested"

    def change_boxes(self, ids, **changes):
        if "kind" in changes:
            self._need(changes["kind"])
        for id in set(ids) & set(self.boxes):
            self.boxes[id] = replace(self.boxes[id], **changes)

    def clear(self, pictures):
        self.boxes = {id: box for id, box in self.boxes.items() if box.picture not in pictures}
        self.mark(pictures, "unlabelled")

    def accept(self, pictures, threshold):
        for picture in pictures:
            guesses = self.guesses_on(picture) if self.splits.get(picture) == "train" else {}
            self.delete_boxes([id for id, box in guesses.items() if box.score < threshold])
            self.accept_boxes(guesses)
            if self.on(picture) != self.guesses_on(picture):
                self.statuses[picture] = "done"

    def accept_boxes(self, ids):
        """The likeliest first. Boxes in these tests either coincide or hardly overlap."""
        guesses = [id for id in sorted(self.boxes) if id in ids and self.boxes[id].score]
        for id in sorted(guesses, key=lambda id: -self.boxes[id].score):
            guess = self.boxes.pop(id)
            there = self.on(guess.picture).values()
            if guess.corners not in [box.corners for box in there if box.score is None]:
                self.boxes[id] = replace(guess, score=None)

    def finish(self, picture, accepted):
        for id in set(self.guesses_on(picture)) - set(accepted):
            del self.boxes[id]
        self.accept_boxes(accepted)
        self.mark([picture], "done")

    def mark(self, pictures, status):
        self.statuses |= {id: status for id in pictures if id in self.statuses}

    def review(self):
        for picture in [id for id, status in self.statuses.items() if status == "done"]:
            self.statuses[picture] = "suggested" if self.on(picture) else "unlabelled"

    def move(self, pictures, split):
        moved = {self.contents[id] for id in pictures if id in self.splits}
        self.splits |= {id: split for id in self.splits if self.contents[id] in moved}

    def remove(self, picture):
        self.clear([picture])
        self.statuses.pop(picture, None)
        self.splits.pop(picture, None)

    def name_class(self, id, name):
        if not name or any(name == other for key, (other, _) in self.classes.items() if key != id):
            raise Refused
        self.order += [] if id in self.classes else [id]
        self.classes[id] = name, self.classes.get(id, (name, None))[1]

    def rename_class(self, id, name):
        self._need(id)
        self.name_class(id, name)

    def recolour_class(self, id, colour):
        self._need(id)
        self.classes[id] = self.classes[id][0], colour

    def put_class_first(self, id):
        self._need(id)
        self.order.sort(key=lambda other: other != id)

    def merge_class(self, id, into):
        if id == into:
            raise Refused
        self.change_boxes(self._of_class(id), kind=into)
        self.delete_class(id)

    def delete_class(self, id):
        self._need(id)
        self.delete_boxes(self._of_class(id))
        del self.classes[id]
        self.order.remove(id)

    def _of_class(self, kind):
        return [id for id, box in self.boxes.items() if box.kind == kind]

    def _need(self, *classes):
        if not set(classes) <= set(self.classes):
            raise Refused
