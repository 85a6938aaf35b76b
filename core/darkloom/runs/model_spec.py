"""From the config to a network: its cfg, and the weights that it starts from."""

import math
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from darkloom.darknet_files.cfg import parse_cfg
from darkloom.darknet_files.names import read_names
from darkloom.datasets.health import SMALLEST_OBJECT_PX
from darkloom.layers.architecture import Architecture
from darkloom.layers.yolo import Yolo
from darkloom.models import zoo
from darkloom.models.files import RUN_CFG, find_model, find_starting_point
from darkloom.progress import OnProgress, unwatched
from darkloom.runs.auto_config import AutoConfig
from darkloom.runs.request import Settings
from darkloom.training import fitting
from darkloom.training.dataset_statistics import DatasetStatistics
from darkloom.training.recipe_heads import adapt_cfg
from darkloom.wording import counted

_DARKNETS_TRAINING_KEYS = ("batch", "subdivisions", "learning_rate", "burn_in", "max_batches")


class ModelSpec(NamedTuple):
    """`original` is the cfg that `weights` belong to."""

    cfg_text: str
    original: Path
    weights: Path | None
    notes: tuple[str, ...]


def read_own_cfg(text: str) -> Architecture:
    """A cfg from the editor. Errors give the line."""
    return Architecture(parse_cfg(text, Path(RUN_CFG)))


def model_spec(
    settings: Settings,
    config: AutoConfig,
    stats: DatasetStatistics,
    classes: int,
    on_progress: OnProgress = unwatched,
) -> ModelSpec:
    """This downloads the model, if need be."""
    weights: Path | None
    if settings.improve:
        original, weights, _ = find_model(Path(settings.improve))
    else:
        original, weights = find_starting_point(config.model, settings.weights, on_progress)
    text = settings.own_cfg or fitted_cfg(original, config, stats, classes)
    architecture = read_own_cfg(text)
    is_users = not (settings.improve or zoo.design(config.model))
    notes = [*(_unused_keys(architecture) if is_users else ()), *_warnings(config)]
    heads = Architecture.read(original).heads.values() if is_users else ()
    if not all(isinstance(head, Yolo) for head in heads):
        notes.append("The recipe trains [yolo] heads, which take the place of the cfg's own.")
    return ModelSpec(adapt_cfg(architecture, classes), original, weights, tuple(notes))


def original_cfg(settings: Settings, config: AutoConfig) -> Path:
    """As in `model_spec`, but this never downloads weights."""
    if settings.improve:
        return Path(settings.improve, RUN_CFG)
    if not (design := zoo.design(config.model)):
        return Path(config.model)
    if isinstance(design, zoo.ZooModel):
        return zoo.fetch(design.cfg)
    return zoo.template_cfg(config.name)


def fitted_cfg(original: Path, config: AutoConfig, stats: DatasetStatistics, classes: int) -> str:
    """A user's own anchors stay, whatever the objects are like."""
    architecture = Architecture.read(original)
    adapt_cfg(architecture, classes)  # Refuses an unfit cfg while its lines are the user's.
    architecture = fitting.with_input(architecture, config.size)
    if config.fine_head:
        architecture = fitting.with_fine_head(architecture)
    if zoo.design(config.model):
        sides = stats.sides(config.size, config.tiling)
        architecture = fitting.with_anchors_for(architecture, sides)
    return adapt_cfg(architecture, classes)


def known_classes(model: str, names: tuple[str, ...]) -> tuple[int | None, ...]:
    """For each name, its number in a zoo model that has already learnt such a class."""
    if entry := zoo.index().models.get(model.lower()):
        with suppress(zoo.DownloadError):  # Only a head start is lost.
            known = {name: n for n, name in enumerate(read_names(zoo.fetch(entry.names)))}
            return tuple(known.get(name.lower()) for name in names)
    return ()


def _unused_keys(architecture: Architecture) -> list[str]:
    given = architecture.net.section.settings
    keys = ", ".join(f"{key}={given[key].text}" for key in _DARKNETS_TRAINING_KEYS if key in given)
    return [f"The recipe sets its own batch and rate, so {keys} in the cfg go unused."] * bool(keys)


def _warnings(config: AutoConfig) -> list[str]:
    notes = []
    if config.recipe.batch == 1:
        notes.append("A batch of 1 makes batch normalisation unsteady. Use 4 or more if you can.")
    if config.better_tiling or config.small_px < SMALLEST_OBJECT_PX:
        size = counted(math.ceil(config.small_px), "pixel")
        note = f"The small objects reach the network at {size} or less, and may be missed."
        notes.append(note + " Tiles would enlarge them." * bool(config.better_tiling))
    return notes
