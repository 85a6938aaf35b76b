"""Which picture is on show, and having the next ones decoded before they are wanted."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from PySide6.QtCore import QObject, Signal

from darkloom.datasets.records import Status
from darkloom.project.edits import Touched
from darkloom.project.records import PictureInfo
from darkloom.project.unfinished import (
    first_unfinished,
    next_unfinished,
    next_with_waiting_outlines,
)
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.picture_files import PictureFile
from darkloom_app.widgets.picture_cache import PictureCache
from darkloom_app.widgets.pyramid import Pyramid

MEGAPIXELS_KEPT = 52
"""About 200 MB. The picture on show is kept whatever its size."""


def _megapixels(file: PictureFile) -> int:
    return max(round(file.size[0] * file.size[1] / 1e6), 4)


class Browser(QObject):
    """Nothing here takes longer in a large project than in a small one."""

    moved = Signal()
    decoded = Signal()

    def __init__(self, owner: QObject, document: Document) -> None:
        super().__init__(owner)
        self._document = document
        self.preferred: Callable[[], Sequence[int]] = tuple
        """Gives ids in the order in which to finish them, if that is not the order of names."""
        self.place = 0
        self.picture: PictureInfo | None = None
        self.content: Pyramid | str | None = None
        """The picture, or why it cannot be shown, or None until it is `decoded`."""
        self._last_id: int | None = None
        self._in_review: int | None = None
        self._direction = 1
        self._cache = PictureCache(self, PictureFile.decode, MEGAPIXELS_KEPT, _megapixels)
        self._cache.arrived.connect(self._take_decoded)
        document.edited.connect(self._take_edit)

    @property
    def count(self) -> int:
        return len(self._document.picture_ids)

    @property
    def has_next(self) -> bool:
        return self.place + 1 < self.count

    def last_pictures(self) -> list[PictureInfo]:
        """The one that was on show before this, and the one before this by name."""
        before = self._document.picture(self._last_id) if self._last_id else None
        return [picture for picture in (before, self._at(self.place - 1)) if picture]

    def go(self, place: int) -> None:
        left, self.place = self.picture, max(min(place, self.count - 1), 0)
        self.picture = self._at(self.place)
        if left and self.picture and left.id != self.picture.id:
            self._last_id = left.id
        if not (left and self.picture and PictureFile.of(left) == PictureFile.of(self.picture)):
            self.content = None
        self._fetch()
        self.moved.emit()

    def go_to(self, picture_id: int) -> None:
        """If it has left the project, stay where it was."""
        places = np.flatnonzero(self._document.picture_ids == picture_id)
        self.go(int(places[0]) if len(places) else self.place)

    def step(self, by: int) -> None:
        self._direction = by
        self.go(self.place + by)

    def seek_unfinished(self, *, backwards: bool = False) -> bool:
        """Whether there is one."""
        if self.picture is None:
            return False
        project, found = self._document.project, None if backwards else self._next_preferred()
        if found := found or next_unfinished(project, self.picture.id, backwards=backwards):
            self._direction = -1 if backwards else 1
            self.go_to(found)
        return found is not None

    def seek_waiting_outlines(self) -> bool:
        """Whether a picture has any."""
        found = self.picture and next_with_waiting_outlines(self._document.project, self.picture.id)
        if found:
            self._direction, self._in_review = 1, found
            self.go_to(found)
        return bool(found)

    def go_on(self) -> bool:
        """After finishing a picture. Whether there is anywhere to go."""
        if self.has_next and not self._next_preferred():
            self.step(1)
            return True
        return self.seek_unfinished()

    def find_place_again(self, *, wants_work: bool) -> None:
        """After pictures have come or gone."""
        self._cache.forget_failures()
        if not isinstance(self.content, Pyramid):
            self.content = None
        if self.picture:
            self.go_to(self.picture.id)
        else:
            self.go(0)
        if wants_work and self.picture and self.picture.status == Status.DONE:
            self.seek_unfinished()

    def _at(self, place: int) -> PictureInfo | None:
        ids = self._document.picture_ids
        return self._document.picture(int(ids[place])) if 0 <= place < len(ids) else None

    def _next_preferred(self) -> int | None:
        """After this one in that order, so that a picture can be passed over."""
        if not len(order := np.asarray(self.preferred())) or self.picture is None:
            return None
        project, here = self._document.project, np.flatnonzero(order == self.picture.id)
        if len(here):
            order = np.roll(order, -here[0])[1:]
        return first_unfinished(project, order)

    def likely_next(self) -> Iterator[PictureInfo | None]:
        if self.picture and self.picture.id == self._in_review:
            to_review = next_with_waiting_outlines(self._document.project, self.picture.id)
            yield self._document.picture(to_review) if to_review else None
        if preferred := self._next_preferred():
            yield self._document.picture(preferred)
        for steps in (1, -1, 2):
            yield self._at(self.place + steps * self._direction)

    def _fetch(self) -> None:
        self._cache.forget_requests()
        if self.picture is None:
            return
        file = PictureFile.of(self.picture)
        self.content = self.content or self._cache.get(file)
        if self.content is None:
            return  # The one that is waited for has the processor to itself.
        room = MEGAPIXELS_KEPT - _megapixels(file)
        for ahead in (PictureFile.of(picture) for picture in self.likely_next() if picture):
            if (room := room - _megapixels(ahead)) >= 0:
                self._cache.get(ahead)

    def _take_decoded(self, file: PictureFile) -> None:
        if self.content is None and self.picture and PictureFile.of(self.picture) == file:
            self._fetch()
            self.decoded.emit()

    def _take_edit(self, touched: Touched) -> None:
        if self.picture and self.picture.id in touched.pictures:
            self.picture = self._document.picture(self.picture.id) or self.picture
