"""The colours of classes, which are the same in the window and in drawn files."""

import colorsys

# Okabe and Ito's colours, which colour-blind people can tell apart, without their black.
_FIRST_COLOURS = ("E69F00", "56B4E9", "009E73", "F0E442", "CC79A7", "D55E00", "0072B2")
_GOLDEN_RATIO = 0.618034


def class_rgb(position: int) -> tuple[int, int, int]:
    if position < len(_FIRST_COLOURS):
        red, green, blue = bytes.fromhex(_FIRST_COLOURS[position])
    else:
        shares = colorsys.hsv_to_rgb(position * _GOLDEN_RATIO % 1, 0.45 + position % 3 * 0.15, 0.95)
        red, green, blue = (round(255 * share) for share in shares)
    return red, green, blue
