"""Adds suggestions to the Label page, which knows nothing of where they come from."""

from collections.abc import Callable

from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunWatch
from darkloom_app.pages.label.page import LabelPage
from darkloom_app.suggestions.control import SuggestionControl
from darkloom_app.suggestions.prelabeller import Prelabeller
from darkloom_app.suggestions.suggester import Suggester
from darkloom_app.widgets.messages import Toasts


def add_suggestions(
    page: LabelPage,
    document: Document,
    runs: RunWatch,
    toasts: Toasts,
    is_machine_busy: Callable[[], bool],
) -> Suggester:
    suggester = Suggester(document, runs, page.isVisible, is_machine_busy)
    prelabeller = Prelabeller(page, document, runs, suggester, toasts)
    page.add_control(SuggestionControl(suggester, prelabeller, toasts))
    page.picture_shown.connect(suggester.visit)
    page.unfinished_order = suggester.order
    if page.picture:
        suggester.visit(page.picture.id)
    return suggester
