"""High dynamic range, as an ordinary screen shows it. The formulas are those of ITU-R BT.2100.

FFmpeg's own tone mapping takes seconds to set up for each video that is opened.
"""

from functools import cache
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.vision.pictures import Pixels

WHITE_NITS = 203.0
"""How bright white paper is (BT.2408)."""
HLG_PEAK_NITS = 1000.0
KNEE = 0.5
"""As a share of white. Darker light is left as it is, and all brighter light shares the rest."""

_STEPS = 2**16
_BRIGHTEST = 4.0
_BT2020_LUMA = np.array([[0.0593, 0.6780, 0.2627]])
_BT2020_TO_BT709 = np.array(
    [[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]]
)
"""Both are in the order blue, green, red."""


def tone_mapped(signal: NDArray[Any], is_hlg: bool) -> Pixels:
    """From 16-bit BGR with the primaries of BT.2020."""
    light: NDArray[Any] = cv2.LUT(signal, _light_table(is_hlg))
    if is_hlg:  # It holds the light of the scene, to which a screen adds contrast.
        gain = cv2.pow(cv2.transform(light, _BT2020_LUMA), 0.2) * (HLG_PEAK_NITS / WHITE_NITS)
        light *= gain.reshape(*light.shape[:2], 1)
    steps = cv2.transform(light, _BT2020_TO_BT709 * (_STEPS / _BRIGHTEST))
    indexes = steps.clip(0, _STEPS - 1, out=steps).astype(np.uint16)
    return cast(Pixels, cv2.LUT(indexes, _level_table()))


@cache
def _light_table(is_hlg: bool) -> NDArray[np.float32]:
    signal = np.linspace(0, 1, _STEPS)
    if is_hlg:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(signal <= 0.5, signal**2 / 3, bright)
    else:
        power = signal ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        light = ratio ** (1 / 0.1593017578125) * 10_000 / WHITE_NITS
    return light.astype(np.float32)


@cache
def _level_table() -> Pixels:
    light = np.arange(_STEPS) * (_BRIGHTEST / _STEPS)
    over = np.maximum(light - KNEE, 0) / (1 - KNEE)
    shown = np.minimum(light, KNEE) + (1 - KNEE) * over / (1 + over)
    return cast(Pixels, np.rint(255 * (shown / shown[-1]) ** (1 / 2.4)).astype(np.uint8))
