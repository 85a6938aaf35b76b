"""The current picture at full size, above the grid."""

from PySide6.QtGui import QImage, QWheelEvent

from darkloom.project.records import PictureInfo
from darkloom_app.open_project.picture_files import PictureFile
from darkloom_app.widgets.picture_cache import PictureCache
from darkloom_app.widgets.picture_view import PictureView
from darkloom_app.widgets.pyramid import Pyramid

PICTURES_KEPT = 2
ZOOM_A_NOTCH = 1.25


class LargeView(PictureView):
    def __init__(self, thumbnails: PictureCache[QImage]) -> None:
        super().__init__("Large picture")
        self._thumbnails = thumbnails
        self._file: PictureFile | None = None
        self._cache = PictureCache(self, PictureFile.decode, PICTURES_KEPT)
        self._cache.arrived.connect(self._present)
        self.hide()

    def follow(self, picture: PictureInfo | None) -> None:
        file = PictureFile.of(picture) if picture and not self.isHidden() else None
        if file != self._file:
            self._file = file
            self._cache.forget_requests()
            self.fit()
            self._present()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_at(self.zoom * ZOOM_A_NOTCH ** (event.angleDelta().y() / 120), event.position())

    def _present(self) -> None:
        whole, small = (self._file and it.get(self._file) for it in (self._cache, self._thumbnails))
        self.show_picture(whole if isinstance(whole, Pyramid) else None)
        self.show_sketch(small if isinstance(small, QImage) else None)
