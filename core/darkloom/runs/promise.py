"""Starting the run that the Train page showed, or saying why it is another."""

from typing import NamedTuple

from darkloom.runs.auto_config import USUAL_SPEED, AutoConfig
from darkloom.runs.planning import ModelSpec

SPEED_TOLERANCE = 1.3
"""Two probes of one machine may differ by this factor, and the best choice hardly changes."""


class Promise(NamedTuple):
    """What was shown, and the speed that it was planned for. None is the usual one."""

    config: AutoConfig
    speed: float | None

    def speed_to_plan_for(self, measured: float | None) -> float | None:
        return self.speed if self._holds_at(measured) else measured

    def notes(self, spec: ModelSpec, measured: float | None) -> list[str]:
        if _outline(self.config) == _outline(spec.config):
            return []
        if spec.is_stand_in:
            reason = f"{self.config.name} could not be had"
        elif self._holds_at(measured):
            reason = "starting changed which pictures it learns from"
        else:
            reason = f"this computer has {self._ratio(measured):.0%} of the speed that was assumed"
        return [f"The page showed {_outline(self.config)}, but {reason}."]

    def _ratio(self, measured: float | None) -> float:
        return measured / (self.speed or USUAL_SPEED) if measured else 1

    def _holds_at(self, measured: float | None) -> bool:
        return 1 / SPEED_TOLERANCE <= self._ratio(measured) <= SPEED_TOLERANCE


def _outline(config: AutoConfig) -> str:
    mirroring = "" if config.recipe.augmentation.flip else ", never mirrored"
    return config.outline + mirroring
