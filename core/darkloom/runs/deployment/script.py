"""The text of an export's detect.py: a task's template, with all that it imports from us."""

import re
from pathlib import Path

import darkloom_resources
from darkloom.files import read_text
from darkloom.vision import decoding

SCRIPT = "detect.py"
_TEMPLATES = Path(darkloom_resources.__file__).with_name("deploy")
_OUR_IMPORTS = re.compile(r"(?m)(^from darkloom\S* import .*\n)+")
_MAIN = 'if __name__ == "__main__":'
_HEADING = "# From here on is how Darkloom reads a picture, so that both see the same pixels.\n"


def script_text(template: str) -> str:
    opening, _, own = _OUR_IMPORTS.split(_source(_TEMPLATES / template))
    docstring, imports = opening.split('"""\n')
    shared = _OUR_IMPORTS.sub("", _source(_TEMPLATES / "common.py").split('"""\n', 1)[1])
    lacking = "".join(f"\n{line}" for line in imports.splitlines() if line not in shared)
    # The shared module has every import of this one, of which NumPy's is the last.
    _, decoder = _source(Path(decoding.__file__).with_suffix(".py")).split("import numpy as np\n")
    own = own.replace(_MAIN, f"{_HEADING}{decoder}\n\n{_MAIN}")
    return f'{docstring}"""\n{lacking}{shared}{own}'


def _source(path: Path) -> str:
    return read_text(path, limit_mb=1).replace("\r\n", "\n")
