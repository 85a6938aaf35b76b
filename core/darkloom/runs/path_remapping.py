"""Where folders of pictures have gone. Runs cannot read the database, so moves go in a file."""

from contextlib import suppress
from pathlib import Path

import msgspec

from darkloom.errors import FileError
from darkloom.files import read_bytes, write_bytes

_FILE = "moved-folders.json"


def read_moves(runs_folder: Path) -> dict[str, str]:
    """Each former place of a folder and its latest one, with forward slashes."""
    with suppress(FileError, msgspec.DecodeError):
        data = read_bytes(runs_folder / _FILE, limit_mb=10)
        return msgspec.json.decode(data, type=dict[str, str])
    return {}


def record_move(runs_folder: Path, old: str, new: str) -> None:
    if runs_folder.is_dir():
        moves = {was: new if now == old else now for was, now in read_moves(runs_folder).items()}
        write_bytes(runs_folder / _FILE, msgspec.json.encode(moves | {old: new}))


def places_of(file: str, moves: dict[str, str]) -> list[str]:
    around = (old for old in moves if file.startswith(f"{old}/"))
    return [moves[old] + file.removeprefix(old) for old in around]
