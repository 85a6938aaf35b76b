"""Drives the background runs and the boxes that they suggest, off the window's thread."""

from collections.abc import Callable
from functools import partial

from darkloom.datasets.records import Status
from darkloom.models import zoo
from darkloom.models.files import find_model
from darkloom.progress import OnProgress
from darkloom.project.suggestions.learning import (
    FIRST_PICTURES,
    STAND_IN,
    STARTING_MODEL,
    BackgroundTraining,
    Phase,
    forget_model,
)
from darkloom.project.suggestions.lookahead import Lookahead
from darkloom.runs.folder import Run
from darkloom.wording import counted
from darkloom_app.background import BackgroundTask, TaskHandle, TaskSlot
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunWatch
from darkloom_app.pages.label.page import LabelPage
from darkloom_app.preferences import Preferences
from darkloom_app.suggestions.suggester import Suggester
from darkloom_app.worker_process import start_worker

RERANK_VISITS = 20


class BoxSuggester(Suggester):
    starting_model, scratch_model = STARTING_MODEL, zoo.SCRATCH
    can_rank = True

    def __init__(
        self, page: LabelPage, document: Document, runs: RunWatch, is_busy: Callable[[], bool]
    ) -> None:
        super().__init__(page, document, runs, is_busy)
        self._training = BackgroundTraining(document.project, start_worker)
        self._lookahead = Lookahead(document.project)
        self._polling = TaskSlot(self, self._fail)
        self._suggesting = TaskHandle()
        self._visits = self._outside_changes = 0
        self._suggested_for: object = None
        self._ranked_for: object = None
        self.threshold_proposed.connect(page.propose_threshold)
        page.picture_shown.connect(self.visit)
        page.unfinished_order = self.order
        if page.picture:
            self.visit(page.picture.id)

    def status(self) -> str | None:
        if (needed := FIRST_PICTURES - self._document.summary.statuses[Status.DONE]) > 0:
            return f"Learning starts in {counted(needed, 'picture')}"
        return "Waiting for a box on a train picture" if self.phase == Phase.TOO_FEW else None

    def download(self, on_progress: OnProgress) -> object:
        try:
            return find_model(self.starting_model, on_progress=on_progress)
        except zoo.DownloadError:
            return find_model(STAND_IN, on_progress=on_progress)

    def start_from(self, model: str) -> None:
        self.choose(model=model)

    def order(self) -> list[int]:
        return self._lookahead.order if self.settings.informative_first else []

    def visit(self, picture_id: int) -> None:
        self.in_view = picture_id
        self._lookahead.visit(picture_id)
        self._visits += 1
        self._suggest()

    def start_again(self) -> None:
        project = self._document.project
        BackgroundTask(self, lambda _: forget_model(project), lambda _: self.choose(), self._fail)

    def look_again(self) -> None:
        super().look_again()
        self._outside_changes += 1

    def choose(self, **changes: object) -> None:
        super().choose(**changes)
        self._suggest()

    def close(self) -> None:
        super().close()
        self._suggesting.cancel()
        self._training.close()

    def _tick(self) -> None:
        if not self._polling.running:
            may_work = not self._must_pause
            poll = partial(self._training.poll, self.settings, self._revision, may_work=may_work)
            self._polling.start(lambda _: poll(), self._take_phase)
        self._suggest()

    @property
    def _may_suggest(self) -> bool:
        return self.settings.is_on and not self.is_prelabelling

    def _suggest(self) -> None:
        run = self._training.model if self._may_suggest else None
        explore = self.settings.informative_first
        question = run, explore, self._visits, self._outside_changes
        is_busy = self._suggesting.running
        if is_busy or self.failure or question == self._suggested_for or not self._is_labelling():
            return
        self._suggested_for = question
        work = partial(self._advance, run, explore)
        fail = partial(self._fail_to_suggest, run)
        self._suggesting = BackgroundTask(self, work, lambda _: self._suggest(), fail)

    def _fail_to_suggest(self, run: Run | None, error: Exception) -> None:
        self._suggested_for = None
        if run == self._training.model:  # Or its files went because it has just been replaced.
            self._fail(error)

    def _advance(self, run: Run | None, explore: bool, on_progress: OnProgress) -> None:
        """Ranking reads every suggestion, so it is not done for each picture."""
        lookahead, device = self._lookahead, Preferences.load().device
        while run and run == self._training.model and self._may_suggest:
            touched = lookahead.advance(run, device, explore=explore, on_progress=on_progress)
            if touched is None:
                break
            self.take_in(touched)
        question = run, self._outside_changes, self._visits // RERANK_VISITS
        if explore and question != self._ranked_for:
            lookahead.rank()
            self._ranked_for = question
