"""From what a user calls a model (a run folder, a zoo name or a cfg) to its files."""

import os
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec

from darkloom.errors import DarkloomError, FileError
from darkloom.files import read_text
from darkloom.models import zoo
from darkloom.models.converted import converted
from darkloom.progress import OnProgress, unwatched

PathLike: TypeAlias = str | os.PathLike[str]

RUN_FORMAT = 3
RUN_REQUEST, RUN_CFG, RUN_NAMES = "run.json", "model.cfg", "model.names"
BEST_WEIGHTS, LAST_WEIGHTS = "best.weights", "last.weights"


class ModelFiles(NamedTuple):
    """`names` is None for a cfg that has no list of class names beside it."""

    cfg: Path
    weights: Path
    names: Path | None


def find_model(
    model: PathLike,
    weights: PathLike | None = None,
    names: PathLike | None = None,
    on_progress: OnProgress = unwatched,
) -> ModelFiles:
    """The files to detect with. `weights` and `names` replace those that the model comes with."""
    if entry := _zoo_entry(model):
        return ModelFiles(
            zoo.fetch(entry.cfg, on_progress),
            existing_file(weights) if weights else _zoo_weights(entry, on_progress),
            existing_file(names) if names else zoo.fetch(entry.names, on_progress),
        )
    cfg = _cfg_of_run(Path(model)) if Path(model).is_dir() else _cfg(model, "a run folder, a cfg")
    return ModelFiles(
        cfg,
        existing_file(weights) if weights else _weights_beside(cfg),
        existing_file(names) if names else _names_beside(cfg),
    )


def is_onnx(model: PathLike) -> bool:
    """A folder may have any name."""
    return Path(model).suffix.lower() == ".onnx" and not Path(model).is_dir()


def find_starting_point(
    model: str, weights: PathLike | None = None, on_progress: OnProgress = unwatched
) -> tuple[Path, Path | None]:
    """The cfg and weights to train from. As in Darknet, a cfg alone starts from scratch."""
    given = existing_file(weights) if weights else None
    if entry := _zoo_entry(model):
        return zoo.fetch(entry.cfg, on_progress), given or _zoo_weights(entry, on_progress)
    if template := zoo.index().templates.get(model.lower()):
        if template.weights and not given:
            given = zoo.fetch(template.weights, on_progress)
        return zoo.template_cfg(model.lower()), given
    return _cfg(model, ", ".join(["a cfg", *zoo.index().templates])), given


class _Stamp(msgspec.Struct):
    format: int


def read_stamped(path: Path) -> str:
    """A run's request or an export's manifest, once it is known to be in a format that we read."""
    text = read_text(path, limit_mb=1)
    try:
        version = msgspec.json.decode(text, type=_Stamp).format
    except msgspec.DecodeError as error:
        raise FileError(path, f"is damaged: {error}.") from error
    if version > RUN_FORMAT:
        raise FileError(path.parent, "was made by a newer Darkloom. Update Darkloom to use it.")
    return text


def _zoo_entry(model: PathLike) -> zoo.ZooModel | None:
    """A name wins over a folder of that name, which is where people keep the model's files."""
    return zoo.index().models.get(str(model).lower())


def _zoo_weights(entry: zoo.ZooModel, on_progress: OnProgress) -> Path:
    if entry.is_converted:
        return converted(entry, on_progress).weights
    return zoo.fetch(entry.weights, on_progress)


def existing_file(file: PathLike) -> Path:
    path = Path(file)
    if not path.is_file():
        raise FileError(path, "is not a file." if path.exists() else "does not exist.")
    return path


def _cfg(model: PathLike, alternatives: str) -> Path:
    path = Path(model)
    if path.suffix.lower() == ".weights":
        raise FileError(path, "holds only weights. Give its cfg as the model, and it as weights.")
    if is_onnx(path):
        problem = "is an ONNX file, which Darkloom can run, but neither train nor export."
        raise FileError(path, f"{problem} If Darkloom exported it, give the folder that holds it.")
    if path.name.lower().endswith((".onnx.data", ".onnx_data")):
        raise FileError(path, "holds only weights. Give the .onnx file beside it.")
    if path.suffix.lower() in (".pt", ".pth"):
        advice = "Export it to ONNX, as with: yolo export model=best.pt format=onnx"
        raise FileError(path, f"is a PyTorch file, which Darkloom cannot run. {advice}")
    if not path.is_file() and str(model).lower() in zoo.index().templates:
        raise DarkloomError(f"{model} has no classes until it is trained. Give a run of it.")
    if not path.is_file():
        known = ", ".join(zoo.index().models)
        raise DarkloomError(f"There is no model {model}. Give {alternatives} or one of: {known}.")
    return path


def _cfg_of_run(folder: Path) -> Path:
    if (folder / RUN_REQUEST).exists():
        read_stamped(folder / RUN_REQUEST)
    if not (folder / RUN_CFG).is_file():
        hint = f" Give one of those in {folder / 'runs'}." if (folder / "runs").is_dir() else ""
        raise FileError(folder, f"is not a run folder: it has no {RUN_CFG}.{hint}")
    return folder / RUN_CFG


def _neighbours(cfg: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in sorted(cfg.parent.iterdir()) if path.is_file()}


def _weights_beside(cfg: Path) -> Path:
    beside, stem = _neighbours(cfg), cfg.stem.lower()
    # All but the first are names that Darknet gives its checkpoints.
    wanted = [f"{stem}{ending}.weights" for ending in ("", "_best", "_final", "_last")]
    if cfg.name == RUN_CFG:
        wanted += [BEST_WEIGHTS, LAST_WEIGHTS]
    for name in wanted:
        if name in beside:
            return beside[name]
    if RUN_REQUEST in beside:
        raise FileError(cfg.parent, "has no weights yet. Let it train for a little longer.")
    raise FileError(cfg, f"has no {cfg.stem}.weights beside it. Say which weights to use.")


def _names_beside(cfg: Path) -> Path | None:
    beside = _neighbours(cfg)
    if own := beside.get(f"{cfg.stem.lower()}.names"):
        return own
    lists = [path for name, path in beside.items() if name.endswith(".names") and name[0] != "."]
    if len(lists) > 1:
        choices = ", ".join(path.name for path in lists)
        raise FileError(cfg, f"has several lists of names beside it ({choices}). Say which to use.")
    return lists[0] if lists else beside.get("classes.txt")
