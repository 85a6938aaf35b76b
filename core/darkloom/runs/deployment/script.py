"""The text of an export's detect.py: a task's template, with all that it imports from us."""

import re
from pathlib import Path

import darkloom_resources
from darkloom.files import read_text
from darkloom.vision import decoding

SCRIPT = "detect.py"
_TEMPLATES = Path(darkloom_resources.__file__).with_name("deploy")
_OUR_IMPORTS = re.compile(r"\n(?:from darkloom\S* import .*\n)+")
_MAIN = 'if __name__ == "__main__":'
_HEADING = "# From here on is how Darkloom reads a picture, so that both see the same pixels.\n"


def script_text(template: str) -> str:
    docstring, imports, own = _parts(_TEMPLATES / template)
    _, shared_imports, shared = _parts(_TEMPLATES / "common.py")
    lacking = "".join(line for line in imports.splitlines(True) if line not in shared_imports)
    imports = shared_imports.replace("import os\n", f"{lacking}import os\n")
    # The shared module has every import of this one, of which NumPy's is the last.
    _, decoder = _source(Path(decoding.__file__).with_suffix(".py")).split("import numpy as np\n")
    return docstring + imports + shared + own.replace(_MAIN, f"{_HEADING}{decoder}\n\n{_MAIN}")


def _parts(path: Path) -> tuple[str, str, str]:
    """A module's docstring, what it imports from others than us, and the rest."""
    opening, rest = _OUR_IMPORTS.split(_source(path))
    docstring, end, imports = opening.partition('"""\n')
    return docstring + end, imports, rest


def _source(path: Path) -> str:
    return read_text(path, limit_mb=1).replace("\r\n", "\n")
