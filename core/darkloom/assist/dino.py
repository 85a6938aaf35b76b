"""DINOv2's frozen features of a picture's patches."""

import math

from darkloom.assist.kernel_ridge import Floats
from darkloom.models import transformers
from darkloom.models.onnx_sessions import open_session
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.pictures import Pixels, resize

PATCH_PX = 14
PATCHES = 1200


class Dino:
    """Several threads may share one."""

    def __init__(self, on_progress: OnProgress = unwatched) -> None:
        self._session = open_session(transformers.graph_files(transformers.DINO, on_progress)[0])

    def patches(self, picture: Pixels) -> Floats:
        """(rows, columns, channels), for about `PATCHES` square patches that cover the picture."""
        height, width = picture.shape[:2]
        rows = min(max(round(math.sqrt(PATCHES * height / width)), 1), PATCHES)
        columns = round(PATCHES / rows)
        batch = resize(picture, columns * PATCH_PX, rows * PATCH_PX)[None]
        tokens: Floats = self._session.run(None, {"pictures": batch})[0]
        return tokens[0, 1:].reshape(rows, columns, -1)
