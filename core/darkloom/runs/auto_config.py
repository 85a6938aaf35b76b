"""Choosing a model, its input and its recipe from the time, the machine and the pictures."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from darkloom.inference.tiling import Tiling
from darkloom.layers.architecture import Architecture
from darkloom.models import zoo
from darkloom.models.files import find_starting_point
from darkloom.runs.auto_augmentation import choose_augmentation
from darkloom.runs.folder import Run
from darkloom.runs.request import Settings
from darkloom.runs.sizing import TOO_SMALL_PX, NetworkInput, Sizing
from darkloom.training.dataset_statistics import DatasetStatistics, Size
from darkloom.training.image_cache import repeats_for
from darkloom.training.recipe_options import Augmentation, Recipe

USUAL_SPEED = 9.0
"""The probe's megapixels a second on two cores, for a guess before it has run."""
TRAINING_SHARE = 0.9
"""Of a run's time. The rest goes on loading, validation and checkpoints."""

USUAL_MODEL = "yolo-fastest-1.1-xl"
LADDER = {"yolov7-tiny": 40_000, USUAL_MODEL: 700, "yolo-fastest-1.1": 0}
"""Best first, each with how many pictures it must have time for to beat the next."""

MOST_SIZED_OBJECTS = 10_000
"""Choosing an input measures each of them some hundreds of times."""

BATCHES = {64_000: 16, 16_000: 8, 0: 4}
"""By the pictures that there is time for. A short run gains more from steps than from calm ones."""
USUAL_STEPS = 750
IMPROVING_RATE_SHARE = 0.6
OWN_CFG_RATE = 0.002


@dataclass(frozen=True)
class AutoConfig:
    model: str
    size: Size
    tiling: Tiling | None
    fine_head: bool
    recipe: Recipe
    reasons: str
    """Why the recipe varies the pictures as it does."""
    pictures: int | None
    """How many there will be time for, which is unknown for a cfg of the user's own."""
    small_px: float
    """The size at the network that the small objects do not exceed."""
    better_tiling: Tiling | None
    """What to offer, if the small objects are too small and tiles would help."""

    @property
    def name(self) -> str:
        is_file = self.model.lower().endswith(".cfg")
        return Path(self.model).stem if is_file else self.model.lower()


def needs_speed(settings: Settings) -> bool:
    """Whether any choice depends on the probe. A background run is not worth one."""
    is_named = settings.model is None or zoo.design(settings.model) is not None
    return is_named and not (settings.steps or settings.background or settings.own_cfg)


def choose(
    settings: Settings,
    stats: DatasetStatistics,
    speed: float | None,
    own: Architecture | None = None,
) -> AutoConfig:
    """Fill in what the settings leave open. `own` is the user's edited cfg, if there is one."""
    earlier = Run.open(Path(settings.improve)) if settings.improve else None
    before = earlier.request() if earlier else None
    megapixels = settings.seconds * TRAINING_SHARE * (speed or USUAL_SPEED)
    model = before.model_name if before else settings.model or _best_model(settings, megapixels)
    design = zoo.design(model)
    fixed = own or _fixed_cfg(settings, model, earlier)
    budget = _Throughput(settings, megapixels, design)
    sizing = _sizing(stats, budget, _size_of(own) if own else settings.size, fixed)
    size, tiling = sizing.choose(settings.tiles, before.tiling if before else None)
    too_small, pictures = stats.small_px(size, tiling) < TOO_SMALL_PX, budget.pictures(size)
    usual = before.recipe.augmentation if before else Augmentation()
    augmentation, reasons = choose_augmentation(settings, stats, usual)
    return AutoConfig(
        model,
        size,
        tiling,
        fine_head=bool(too_small and design and design.stride > 8 and not fixed),
        recipe=_recipe(settings, augmentation, design, pictures, repeats_for(stats, size, tiling)),
        reasons=reasons,
        pictures=pictures,
        small_px=stats.visible_px(size, tiling),
        better_tiling=None if tiling else sizing.finer_tiling(size, None),
    )


def default_input(stats: DatasetStatistics | None) -> NetworkInput:
    """What a run with no settings would choose on two cores. More time may choose a larger one."""
    design = zoo.index().models[USUAL_MODEL]
    if stats is None:
        return NetworkInput((design.side, design.side))
    budget = _Throughput(Settings(), Settings().seconds * TRAINING_SHARE * USUAL_SPEED, design)
    return _sizing(stats, budget, None, None).choose(None, None)


@dataclass(frozen=True)
class _Throughput:
    settings: Settings
    megapixels: float
    design: zoo.Design | None

    def pictures(self, size: Size) -> int | None:
        if self.settings.steps:
            return self.settings.steps * (self.settings.batch or BATCHES[0])
        return _pictures(self.megapixels, self.design, math.prod(size)) if self.design else None

    def side_for(self, pictures: int, usual: int) -> float:
        """The side of the square input that leaves time for this many pictures."""
        return usual * math.sqrt((self.pictures((usual, usual)) or pictures) / pictures)


def _pictures(megapixels: float, design: zoo.Design, pixels: int) -> int:
    return max(1, round(megapixels * 1e6 / (design.work * pixels)))


def _best_model(settings: Settings, megapixels: float) -> str:
    if settings.weights:
        cfg = Path(settings.weights).with_suffix(".cfg")
        return str(cfg) if cfg.is_file() else USUAL_MODEL
    if settings.steps:
        return USUAL_MODEL
    designs = zoo.index().models
    affordable = [
        name
        for name, needed in LADDER.items()
        if _pictures(megapixels, designs[name], designs[name].side ** 2) >= needed
    ]
    return next(filter(zoo.may_be_chosen, affordable), affordable[-1])


def _fixed_cfg(settings: Settings, model: str, earlier: Run | None) -> Architecture | None:
    """The cfg of an earlier run, or the user's own, whose layers stay as they are."""
    if earlier:
        return Architecture.read(earlier.cfg)
    return None if zoo.design(model) else Architecture.read(find_starting_point(model)[0])


def _size_of(architecture: Architecture) -> Size:
    return architecture.net.width, architecture.net.height


def _sizing(
    stats: DatasetStatistics, budget: _Throughput, given: Size | None, fixed: Architecture | None
) -> Sizing:
    stats = stats.resampled(MOST_SIZED_OBJECTS)
    if budget.design and not given:
        side, earlier = budget.design.side, _size_of(fixed) if fixed else (0, 0)
        return Sizing(stats, (side, side), partial(budget.side_for, usual=side), earlier)
    if given:
        return Sizing(stats, given)
    assert fixed
    return Sizing(stats, _size_of(fixed))


def _recipe(
    settings: Settings,
    augmentation: Augmentation,
    design: zoo.Design | None,
    pictures: int | None,
    repeats: int,
) -> Recipe:
    # A number of steps always means the same number of pictures.
    by_time = next(batch for least, batch in BATCHES.items() if (pictures or 0) >= least)
    batch = settings.batch or (BATCHES[0] if settings.steps else by_time)
    # Adam's noise grows with a smaller batch, and a longer run can take smaller strides.
    haste = min(max((USUAL_STEPS * batch / pictures) ** 0.25, 0.5), 1.3) if pictures else 1
    rate = (design.rate if design else OWN_CFG_RATE) * math.sqrt(batch / 8) * haste
    rate *= IMPROVING_RATE_SHARE if settings.improve else 1
    rate = settings.rate or float(f"{rate:.2g}")
    return Recipe(batch=batch, rate=rate, augmentation=augmentation, repeats=repeats)


def sentence(settings: Settings, config: AutoConfig, stats: DatasetStatistics) -> str:
    """The choice, for a person."""
    name = config.name
    if settings.improve:
        start = f"Improves {Run(Path(settings.improve)).title()} ({name})"
    elif settings.weights or ((design := zoo.design(config.model)) and design.weights):
        start = f"Fine-tunes {name}"
    else:
        start = f"Trains {'our own network' if name == zoo.SCRATCH else name} from scratch"
    words = f"{start} at {config.size[0]}×{config.size[1]}"
    if config.tiling:
        words += _tiles_in_words(config.tiling, stats)
    if config.fine_head:
        words += ", with an extra head for small objects"
    words += f", in batches of {config.recipe.batch}"
    if config.pictures:
        passes = float(f"{config.pictures / stats.pictures / config.recipe.repeats:.2g}")
        words += f": about {passes:,.12g} pass{'' if passes == 1 else 'es'} over the pictures"
    return words + "."


def _tiles_in_words(tiling: Tiling, stats: DatasetStatistics) -> str:
    usual, most = (len(tiling.views(*it)) - 1 for it in (stats.picture_size, stats.largest_picture))
    return f" on {'up to ' * (usual != most)}{most:,} tiles a picture" if most else ""
