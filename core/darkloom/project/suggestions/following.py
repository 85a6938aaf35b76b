"""Suggestions on the picture in view that follow from the person's own labels there."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from darkloom.datasets.records import Origin
from darkloom.project.edits import Touched
from darkloom.project.project import Project
from darkloom.project.records import BoxInfo, NewBox, PictureInfo
from darkloom.project.suggestions import add_suggestions, withdraw_suggestions

Search = Callable[[PictureInfo, Sequence[BoxInfo]], list[NewBox]]


@dataclass
class _Batch:
    """What one search has stored."""

    seeds: Sequence[BoxInfo]
    found: list[NewBox] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)

    def holds(self, boxes: Sequence[BoxInfo]) -> bool:
        """Whether its labels are all still there, with their classes."""
        there = {(it.id, it.class_id) for it in boxes}
        return all((it.id, it.class_id) in there for it in self.seeds)


class Following:
    """A search is slow, so `withdraw` may be called from another thread meanwhile."""

    def __init__(self, project: Project, is_in_view: Callable[[int], bool]) -> None:
        self.offered: defaultdict[int, list[NewBox]] = defaultdict(list)
        """What was suggested on each picture ahead of the person."""
        self.finished: set[int] = set()
        """The pictures that the person has declared done."""
        self._project, self._is_in_view = project, is_in_view
        self._batches: defaultdict[int, list[_Batch]] = defaultdict(list)
        self._lock = threading.Lock()

    def follow(self, picture: PictureInfo, search: Search) -> Touched:
        """Find more like the first label that the person has made of each class."""
        with self._lock:
            followed = {it.class_id for batch in self._batches[picture.id] for it in batch.seeds}
        made = (it for it in self._project.boxes(picture.id) if it.origin == Origin.PERSON)
        seeds = [it for it in made if it.class_id not in followed and not it.crowd]

        def is_open(id: int) -> bool:
            return self._is_in_view(id) and id not in self.finished

        if not (seeds and is_open(picture.id)):
            return Touched()
        return self._add(picture.id, _Batch(seeds, search(picture, seeds)), is_open)

    def find_more(self, picture: PictureInfo, seeds: Sequence[BoxInfo], search: Search) -> Touched:
        return self._add(picture.id, _Batch(seeds, search(picture, seeds)), self._is_in_view)

    def withdraw(self, picture_id: int) -> Touched:
        """What followed from labels that have gone, or now have another class."""
        with self._lock:
            batches, boxes = self._batches[picture_id], self._project.boxes(picture_id)
            stale = [id for it in batches if not it.holds(boxes) for id in it.ids]
            batches[:] = [it for it in batches if it.holds(boxes)]
            return withdraw_suggestions(self._project, stale) if stale else Touched()

    def _add(self, picture_id: int, batch: _Batch, may_change: Callable[[int], bool]) -> Touched:
        with self._lock:
            if not (may_change(picture_id) and batch.holds(self._project.boxes(picture_id))):
                return Touched()
            batches = self._batches[picture_id]
            offered = [*self.offered[picture_id], *(new for it in batches for new in it.found)]
            touched = add_suggestions(self._project, picture_id, batch.found, offered, may_change)
            batches.append(_Batch(batch.seeds, batch.found, touched.created))
            return touched
