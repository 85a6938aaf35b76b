"""Darknet's commands write over files. What may hold somebody's work is kept first."""

import filecmp
import os
import shutil
from itertools import count
from pathlib import Path

from darkloom.darknet_commands.data_file import exists
from darkloom.darknet_commands.host import tell
from darkloom.files import drafting, file_errors


def back_up_file(path: Path) -> None:
    """As NAME.bak, NAME.2.bak and so on, which no program takes for labels or a picture."""
    with file_errors(path, "kept before it is replaced"):
        if not path.is_file():
            return
        for number in count(1):
            kept = Path(f"{path}.bak" if number == 1 else f"{path}.{number}.bak")
            if not os.path.lexists(kept):
                with drafting(kept) as draft:
                    shutil.copyfile(path, draft)
                break
            if kept.is_file() and filecmp.cmp(kept, path, shallow=False):
                break
    tell(f"The earlier {path} is kept as {kept}.")


def is_same_file(one: Path, other: Path) -> bool:
    return exists(one) and exists(other) and one.samefile(other)
