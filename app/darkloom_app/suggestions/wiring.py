"""Adds suggestions to the Label pages, which know nothing of where they come from."""

from collections.abc import Callable

from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunWatch
from darkloom_app.pages.label.page import LabelPage
from darkloom_app.pages.label_grid.page import LabelGridPage
from darkloom_app.suggestions.box_suggester import BoxSuggester
from darkloom_app.suggestions.class_suggester import ClassSuggester
from darkloom_app.suggestions.control import SuggestionControl
from darkloom_app.suggestions.prelabeller import Prelabeller
from darkloom_app.suggestions.suggester import Suggester
from darkloom_app.widgets.messages import Toasts


def suggest_boxes(
    page: LabelPage, document: Document, runs: RunWatch, toasts: Toasts, is_busy: Callable[[], bool]
) -> Suggester:
    suggester = BoxSuggester(document, runs, page.isVisible, is_busy)
    prelabeller = Prelabeller(page, document, runs, suggester, toasts)
    prelabeller.threshold_proposed.connect(page.propose_threshold)
    page.add_control(SuggestionControl(suggester, prelabeller, toasts, can_rank=True))
    page.picture_shown.connect(suggester.visit)
    page.unfinished_order = suggester.order
    if page.picture:
        suggester.visit(page.picture.id)
    return suggester


def suggest_classes(
    page: LabelGridPage,
    document: Document,
    runs: RunWatch,
    toasts: Toasts,
    is_busy: Callable[[], bool],
) -> Suggester:
    suggester = ClassSuggester(document, runs, page.isVisible, is_busy)
    prelabeller = Prelabeller(page, document, runs, suggester, toasts)
    page.add_control(SuggestionControl(suggester, prelabeller, toasts, can_rank=False))
    page.selected.connect(suggester.select)
    return suggester
