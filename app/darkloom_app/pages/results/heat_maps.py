"""Small pictures with a heat map over them, made off the window's thread."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from darkloom.errors import DarkloomError
from darkloom.project.evaluating import Evaluation
from darkloom.vision.crops import ObjectCrop
from darkloom.vision.drawing import with_heat_map
from darkloom_app.widgets.picture_cache import PictureCache
from darkloom_app.widgets.picture_view import to_qimage

if TYPE_CHECKING:
    from darkloom.inference.predictor import Predictor

SIDE, KEPT = 384, 150


class HeatMaps(QObject):
    arrived = Signal()

    def __init__(self, owner: QObject) -> None:
        super().__init__(owner)
        self._predictor: Predictor | None = None
        self._class_ids: dict[str, int] = {}
        self._cache: PictureCache[QImage] | None = None

    def use(self, evaluation: Evaluation) -> None:
        """Those of the same model are kept."""
        self._class_ids = {name: index for index, name in enumerate(evaluation.names)}
        if evaluation.predictor is not self._predictor:
            if self._cache:
                self._cache.deleteLater()
            self._predictor = evaluation.predictor
            self._cache = PictureCache(self, partial(_paint, evaluation.predictor), KEPT)
            self._cache.arrived.connect(self.arrived)

    def get(self, whole: ObjectCrop, class_name: str) -> QImage | str | None:
        """As `PictureCache.get`."""
        if not (self._cache and class_name in self._class_ids):  # A view may not have caught up.
            return None
        return self._cache.get((whole, self._class_ids[class_name]))

    def forget_requests(self) -> None:
        if self._cache:
            self._cache.forget_requests()


def _paint(predictor: "Predictor", key: tuple[ObjectCrop, int]) -> QImage:
    whole, class_id = key
    if (heat := predictor.heat_map(whole.path, class_id)) is None:
        raise DarkloomError("This model cannot show where it looked.")
    return to_qimage(with_heat_map(whole.read(SIDE), heat))
