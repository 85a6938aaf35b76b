"""What the standalone app holds besides its code: models, icon and licences."""

import shutil
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

import darkloom_resources
from darkloom.models import zoo
from darkloom.project.suggestions.learning import STAND_IN
from darkloom.tasks.classify.planning import USUAL_MODEL as USUAL_CLASSIFIER
from darkloom.tasks.detect.planning import USUAL_MODEL, DetectorPlanner

PACKAGING = Path(__file__).parent
LOGO = Path(darkloom_resources.__file__).with_name("window") / "logo.svg"

_LICENCE_WORDS = ("licen", "copying", "notice")


def pretrained_files() -> list[Path]:
    """For the Train button and for suggestions. From DARKLOOM_MODELS, or else downloaded."""
    models = [zoo.index().models[name] for name in (*DetectorPlanner.last_resorts, STAND_IN)]
    names = {name for model in models for name in (model.cfg, model.weights, model.names)}
    names.add(zoo.designs()[USUAL_CLASSIFIER].weights)
    files = [zoo.fetch(name) for name in sorted(names)]
    try:  # Only the makers' own file passes here.
        files.append(zoo.fetch(zoo.designs()[USUAL_MODEL].weights))
    except zoo.DownloadError as error:
        print(f"{error} The app will train from Yolo-Fastest instead.", file=sys.stderr)
    return files


def write_icon(folder: Path) -> Path:
    """In the format that this system wants in a program."""
    drawn, icon = (
        folder / "icon.png",
        folder / f"icon.{'icns' if sys.platform == 'darwin' else 'ico'}",
    )
    reader = QImageReader(str(LOGO))
    reader.setScaledSize(QSize(1024, 1024))
    reader.read().save(str(drawn))
    with Image.open(drawn) as picture:
        picture.save(icon)
    return icon


def write_papers(folder: Path, modules: Iterable[str]) -> list[Path]:
    """Our licence and notice, and the licences of the packages that `modules` come from."""
    shutil.rmtree(folder, ignore_errors=True)
    (licences := folder / "licences").mkdir(parents=True)
    shutil.copy(PACKAGING.parent / "LICENSE", folder / "LICENSE.txt")
    shutil.copy(PACKAGING / "NOTICE.txt", folder)
    for home in (sysconfig.get_path("stdlib"), sys.base_prefix):
        for file in Path(home).glob("LICENSE.txt"):
            shutil.copy(file, licences / f"Python-{sysconfig.get_python_version()}.txt")
    owners = metadata.packages_distributions()
    packages = {name for module in modules for name in owners.get(module.partition(".")[0], ())}
    for package in map(metadata.distribution, packages - {"darkloom"}):
        text = _licence_of(package)
        (licences / f"{package.name}-{package.version}.txt").write_text(text, "utf-8")
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _licence_of(package: metadata.Distribution) -> str:
    """What it says of its licence, and then each file that it has on the matter."""
    fields = ("License-Expression", "License", "Project-URL", "Home-page")
    parts = [f"{field}: {it}" for field in fields for it in package.metadata.get_all(field, [])]
    for file in package.files or ():
        is_text = file.suffix not in (".py", ".pyc")
        if is_text and any(word in file.name.lower() for word in _LICENCE_WORDS):
            parts.append(f"\n{file}\n\n{file.read_binary().decode(errors='replace')}")
    return "\n".join(parts)
