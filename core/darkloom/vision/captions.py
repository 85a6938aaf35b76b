"""Where an outline's name goes, in the window and in drawn files. It must not import OpenCV."""

from darkloom.vision.shapes import Ring


def caption_anchor(vertices: Ring) -> tuple[float, float]:
    """Above a high vertex, since the corner of an outline's bounds may be far from it.

    The left is favoured, or a level box's caption would jump from end to end as it wobbles.
    """
    return float(vertices[(vertices @ (0.25, 1)).argmin(), 0]), float(vertices[:, 1].min())
