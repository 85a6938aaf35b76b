"""Keeping the learner's suggestions a little ahead of the person who is labelling."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from darkloom.errors import FileError
from darkloom.progress import OnProgress, unwatched
from darkloom.project.edits import Touched
from darkloom.project.evaluating import present_names
from darkloom.project.project import Project
from darkloom.project.queries import class_names
from darkloom.project.records import NewBox
from darkloom.project.suggestions import LEARNER, most_informative, store_suggestions
from darkloom.project.suggestions.prelabelling import SuggestingModel, match_classes
from darkloom.project.unfinished import ids_to_suggest_on
from darkloom.runs.folder import Run

AHEAD = 16
POOL = 200
"""How many pictures each model looks at in search of informative ones."""
RANKED = 200
BATCH = 8


class Lookahead:
    """One thread calls `advance`. Another may call `visit`, and read `order`."""

    def __init__(self, project: Project) -> None:
        self.order: list[int] = []
        """The most informative pictures first, if that was asked for."""
        self._project = project
        self.in_view: int | None = None
        self._visited: set[int] = set()
        self._run: Run | None = None
        self._model: SuggestingModel | None = None
        self._seen: set[int] = set()
        self._pool: list[int] | None = None
        self._random = np.random.default_rng(0)

    def visit(self, picture_id: int) -> None:
        self.in_view = picture_id
        self._visited.add(picture_id)

    def rank(self) -> None:
        self.order = most_informative(self._project, RANKED)

    def advance(
        self, run: Run, device: str, *, explore: bool, on_progress: OnProgress = unwatched
    ) -> Touched | None:
        """Suggest boxes on the next few pictures. None once all that are due have them."""
        if run != self._run:
            self._run, self._model, self._seen, self._pool = run, None, set(), None
        due = [id for id in self._queue(explore) if id not in self._seen]
        # The picture in view goes alone, since somebody is waiting for it.
        due = due[: 1 if due[:1] == [self.in_view] else BATCH]
        if not due:
            return None
        self._model = self._model or replace(
            SuggestingModel.load(self._project, run, device), source=LEARNER
        )
        with self._project.database.reading() as session:
            class_ids = match_classes(present_names(self._project, run), class_names(session))
        suggested: dict[int, list[NewBox]] = {}
        for picture in self._project.pictures(due):
            on_progress("Suggesting boxes", len(suggested), len(due))
            with suppress(FileError):  # The editor says what is wrong with it.
                suggested[picture.id] = self._model.suggest(picture, class_ids)
        touched, _ = store_suggestions(self._project, suggested, self._may_change)
        self._seen.update(due)
        return touched

    def _queue(self, explore: bool) -> list[int]:
        ahead = ids_to_suggest_on(self._project, self.in_view, AHEAD).tolist()
        if not explore:
            return list(ahead)
        if self._pool is None:
            every = ids_to_suggest_on(self._project)
            self._pool = self._random.permutation(every)[:POOL].tolist()
        return list(dict.fromkeys([*ahead[:1], *self.order[:AHEAD], *ahead, *self._pool]))

    def _may_change(self, picture_id: int, sources: set[str]) -> bool:
        """Boxes do not change under a person's eyes, nor come back once they were deleted."""
        if picture_id in self._visited and picture_id in self._project.edited_pictures:
            return False
        return not sources or (sources == {LEARNER} and picture_id != self.in_view)
