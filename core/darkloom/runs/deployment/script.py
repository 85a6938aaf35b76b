"""The text of an export's detect.py: our template, with Darkloom's own picture decoding in it."""

from pathlib import Path

import darkloom_resources
from darkloom.files import read_text
from darkloom.vision import decoding

SCRIPT = "detect.py"
_IMPORT = "from darkloom.vision.decoding import decode, to_bgr\n"
_MAIN = 'if __name__ == "__main__":'
_HEADING = "# From here on is how Darkloom reads a picture, so that both see the same pixels.\n"


def script_text() -> str:
    template = _source(Path(darkloom_resources.__file__).with_name("deploy") / SCRIPT)
    # The template has every import of that module, of which NumPy's is the last.
    _, body = _source(Path(decoding.__file__).with_suffix(".py")).split("import numpy as np\n")
    return template.replace(_IMPORT, "").replace(_MAIN, f"{_HEADING}{body}\n\n{_MAIN}")


def _source(path: Path) -> str:
    return read_text(path, limit_mb=1).replace("\r\n", "\n")
