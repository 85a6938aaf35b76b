"""Choosing a model, its input and its recipe from the time, the machine and the pictures."""

import math
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias, TypeVar

from darkloom.inference.tiling import EDGE_SHARE, MOST_ACROSS, Tiling
from darkloom.layers.architecture import Architecture
from darkloom.models import zoo
from darkloom.models.files import find_starting_point
from darkloom.runs.folder import Run
from darkloom.runs.request import SIZE_STEP, Request, Settings
from darkloom.training.recipe_options import Recipe, Variety
from darkloom.training.survey import Survey

Size: TypeAlias = tuple[int, int]
T = TypeVar("T")

USUAL_SPEED = 9.0
"""The probe's megapixels a second on two cores, for a guess before it has run."""
TRAINING_SHARE = 0.9
"""Of a run's time. The rest goes on loading, validation and checkpoints."""

USUAL_MODEL = "yolo-fastest-1.1-xl"
LADDER = {"yolov7-tiny": 40_000, USUAL_MODEL: 700, "yolo-fastest-1.1": 0}
"""Best first, each with how many pictures it must have time for to beat the next."""

LARGE_ENOUGH_PX = 28
"""Small objects are found better up to about this size at the network."""
TOO_SMALL_PX = 12
PICTURES_BEFORE_GROWING = 4_000
"""An input grows past the model's own size only while there is time for this many pictures."""
PICTURES_BEFORE_SHRINKING = 2_000
"""With time for fewer, it shrinks as far as the objects allow."""
SMALLEST_SHARE, LARGEST_SHARE = 0.75, 2.0
"""Of the side that the model was made for."""
LONGEST_ASPECT = 3.0
OVERLAPS, MOST_CUT_SHARE = (0.2, 0.3, 0.4), 0.02

BATCHES = {64_000: 16, 16_000: 8, 0: 4}
"""By the pictures that there is time for. A short run gains more from steps than from calm ones."""
USUAL_STEPS = 750
IMPROVING_RATE_SHARE = 0.6
OWN_CFG_RATE = 0.002


@dataclass(frozen=True)
class Choices:
    model: str
    size: Size
    tiling: Tiling | None
    fine_head: bool
    recipe: Recipe
    pictures: int | None
    """How many there will be time for, which is unknown for a cfg of the user's own."""
    small_px: float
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
    settings: Settings, survey: Survey, speed: float | None, own: Architecture | None = None
) -> Choices:
    """Fill in what the settings leave open. `own` is the user's edited cfg, if there is one."""
    earlier = Run.open(Path(settings.improve)) if settings.improve else None
    before = earlier.request() if earlier else None
    megapixels = settings.seconds * TRAINING_SHARE * (speed or USUAL_SPEED)
    model = before.model_name if before else settings.model or _best_model(settings, megapixels)
    design = zoo.design(model)
    fixed = own or _fixed_cfg(settings, model, earlier)
    budget = _Budget(settings, megapixels, design)
    tiling = _tiling(settings, survey, before, design.side if design else _side_of(fixed))
    size = _size_of(own) if own else settings.size or _size(survey, tiling, budget, fixed)
    small_px, pictures = survey.small_px(size, tiling), budget.pictures(size)
    too_small = small_px < TOO_SMALL_PX
    return Choices(
        model,
        size,
        tiling,
        fine_head=bool(too_small and design and design.stride > 8 and not fixed),
        recipe=_recipe(settings, before, design, pictures),
        pictures=pictures,
        small_px=small_px,
        better_tiling=_offer(survey, size) if too_small and not tiling else None,
    )


@dataclass(frozen=True)
class _Budget:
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


def _side_of(architecture: Architecture | None) -> int:
    assert architecture
    return round(math.sqrt(math.prod(_size_of(architecture))))


def _size(
    survey: Survey, tiling: Tiling | None, budget: _Budget, fixed: Architecture | None
) -> Size:
    """In the shape of the pictures, and as large as the objects need and the time allows."""
    if budget.design is None:
        assert fixed
        return _size_of(fixed)
    usual = budget.design.side
    view = tiling.tile_size(*survey.picture_size) if tiling else survey.picture_size
    needed = usual * LARGE_ENOUGH_PX / survey.small_px((usual, usual), tiling)
    if needed > usual:
        side = min(needed, max(usual, budget.side_for(PICTURES_BEFORE_GROWING, usual)))
    else:
        roomy = min(budget.side_for(PICTURES_BEFORE_SHRINKING, usual), math.sqrt(math.prod(view)))
        side = max(needed, min(roomy, usual))
    side = min(max(side, SMALLEST_SHARE * usual), LARGEST_SHARE * usual)
    stretch = math.sqrt(min(max(view[0] / view[1], 1 / LONGEST_ASPECT), LONGEST_ASPECT))
    size = _rounded(side * stretch), _rounded(side / stretch)
    # What an earlier run has learnt of small objects would be lost at a smaller size.
    return max(size, _size_of(fixed), key=math.prod) if fixed else size


def _rounded(side: float) -> int:
    return SIZE_STEP * max(1, round(side / SIZE_STEP))


def _tiling(settings: Settings, survey: Survey, before: Request | None, side: int) -> Tiling | None:
    inherited = before.tiling if before else None
    if settings.tiles is None:
        return inherited
    return (inherited or _fewest_tiles(survey, side)) if settings.tiles else None


def _fewest_tiles(survey: Survey, side: int) -> Tiling:
    """Each tile costs a pass of the network, and one smaller than its input shows nothing new."""
    tilings = [_overlapping(survey, side, across) for across in range(2, MOST_ACROSS + 1)]
    for tiling, finer in pairwise(tilings):
        is_enough = survey.small_px((side, side), tiling) >= 1.5 * TOO_SMALL_PX
        if is_enough or max(survey.picture_size) / finer.zoom < side:
            return tiling
    return tilings[-1]


def _overlapping(survey: Survey, side: int, across: int) -> Tiling:
    """An object too small for the whole picture's view must lie whole in some tile."""
    is_unseen = survey.sides((side, side), None).prod(axis=1) < TOO_SMALL_PX**2
    for overlap in OVERLAPS:
        longest = survey.sides((1, 1), Tiling(across, overlap)).max(axis=1)
        if (is_unseen & (longest > overlap - 2 * EDGE_SHARE)).mean() <= MOST_CUT_SHARE:
            break
    return Tiling(across, overlap)


def _offer(survey: Survey, size: Size) -> Tiling | None:
    has_detail_to_spare = max(survey.picture_size) >= 1.5 * max(size)
    return _fewest_tiles(survey, round(math.sqrt(math.prod(size)))) if has_detail_to_spare else None


def _recipe(
    settings: Settings, before: Request | None, design: zoo.Design | None, pictures: int | None
) -> Recipe:
    # A number of steps always means the same number of pictures.
    by_time = next(batch for least, batch in BATCHES.items() if (pictures or 0) >= least)
    batch = settings.batch or (BATCHES[0] if settings.steps else by_time)
    # Adam's noise grows with a smaller batch, and a longer run can take smaller strides.
    haste = min(max((USUAL_STEPS * batch / pictures) ** 0.25, 0.5), 1.3) if pictures else 1
    rate = (design.rate if design else OWN_CFG_RATE) * math.sqrt(batch / 8) * haste
    rate *= IMPROVING_RATE_SHARE if before else 1
    usual = before.recipe.variety if before else Variety()
    variety = Variety(
        mirror=_either(settings.mirror, usual.mirror),
        turn=_either(settings.turn, usual.turn),
        colour_matters=_either(settings.colour_matters, usual.colour_matters),
        mosaic=_either(settings.mosaic, usual.mosaic),
    )
    return Recipe(batch=batch, rate=settings.rate or float(f"{rate:.2g}"), variety=variety)


def _either(given: T | None, usual: T) -> T:
    return usual if given is None else given


def sentence(settings: Settings, choices: Choices, survey: Survey) -> str:
    """The choice, for a person."""
    name = choices.name
    if settings.improve:
        start = f"Improves {Run(Path(settings.improve)).title()} ({name})"
    elif settings.weights or ((design := zoo.design(choices.model)) and design.weights):
        start = f"Fine-tunes {name}"
    else:
        start = f"Trains {'our own network' if name == zoo.SCRATCH else name} from scratch"
    words = f"{start} at {choices.size[0]}×{choices.size[1]}"
    if choices.tiling:
        words += f" on {len(choices.tiling.views(*survey.picture_size)) - 1} tiles a picture"
    if choices.fine_head:
        words += ", with an extra head for small objects"
    words += f", in batches of {choices.recipe.batch}"
    if choices.pictures:
        passes = float(f"{choices.pictures / survey.pictures:.2g}")
        words += f": about {passes:,.12g} pass{'' if passes == 1 else 'es'} over the pictures"
    return words + "."
