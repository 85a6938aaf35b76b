"""What is chosen for a run, and how much training there is time for."""

import math
from dataclasses import dataclass
from pathlib import Path

from darkloom.inference.tiling import Tiling
from darkloom.models import zoo
from darkloom.runs.folder import Run
from darkloom.runs.request import Settings
from darkloom.training.recipe_options import Recipe

USUAL_SPEED = 9.0
"""The probe's megapixels a second on two cores, for a guess before it has run."""
TRAINING_SHARE = 0.9
"""Of a run's time. The rest goes on loading, validation and checkpoints."""
BATCHES = {64_000: 16, 16_000: 8, 0: 4}
"""By the pictures that there is time for. A short run gains more from steps than from calm ones."""


@dataclass(frozen=True, kw_only=True)
class AutoConfig:
    model: str
    size: tuple[int, int]
    recipe: Recipe
    reasons: str
    """Why the recipe augments the pictures as it does."""
    pictures: int | None
    """How many there will be time for, which is unknown for a cfg of the user's own."""
    tiling: Tiling | None = None
    extras: str = ""
    """What the sentence says after the input's size."""
    warnings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        is_file = self.model.lower().endswith(".cfg")
        return Path(self.model).stem if is_file else self.model.lower()

    @property
    def outline(self) -> str:
        return f"{self.name} {self._feeding}"

    @property
    def _feeding(self) -> str:
        return f"at {self.size[0]}×{self.size[1]}{self.extras}, in batches of {self.recipe.batch}"

    def sentence(self, settings: Settings, training_pictures: int) -> str:
        """The choice, for a person."""
        design = zoo.design(self.model)
        if settings.improve:
            start = f"Improves {Run(Path(settings.improve)).title()} ({self.name})"
        elif settings.weights or (design and design.weights):
            start = f"Fine-tunes {self.name}"
        else:
            start = f"Trains {'our own network' if design else self.name} from scratch"
        words = f"{start} {self._feeding}"
        if self.pictures:
            epochs = float(f"{self.pictures / training_pictures / self.recipe.repeats:.2g}")
            words += f": about {epochs:,.12g} pass{'' if epochs == 1 else 'es'} over the pictures"
        return words + "."


@dataclass(frozen=True)
class Throughput:
    """What a model can get through. `design` is None for a cfg of the user's own."""

    settings: Settings
    megapixels: float
    design: zoo.Design | None
    extra_work: float = 0

    @classmethod
    def of(cls, settings: Settings, speed: float | None, model: str) -> "Throughput":
        megapixels = settings.seconds * TRAINING_SHARE * (speed or USUAL_SPEED)
        return cls(settings, megapixels, zoo.design(model))

    def pictures(self, size: tuple[int, int] | None = None, batch: int = BATCHES[0]) -> int | None:
        """At this input, or else at the model's own. `batch` is the usual one for `--steps`."""
        if self.settings.steps:
            return self.settings.steps * (self.settings.batch or batch)
        if self.design is None:
            return None
        pixels = math.prod(size) if size else self.design.side**2
        work = self.design.work + self.extra_work
        return max(1, round(self.megapixels * 1e6 / (work * pixels)))

    def side_for(self, pictures: int) -> float:
        """The side of the square input that leaves time for this many pictures."""
        assert self.design
        return self.design.side * math.sqrt((self.pictures() or pictures) / pictures)


def needs_speed(settings: Settings) -> bool:
    """Whether any choice depends on the probe. A background run is not worth one."""
    is_named = settings.model is None or zoo.design(settings.model) is not None
    return is_named and not (settings.steps or settings.background or settings.own_cfg)
