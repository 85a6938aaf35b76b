"""What may differ between two uses of our recipe. Runs store these, so never rename a field."""

from msgspec import Struct, field


class Augmentation(Struct, frozen=True, kw_only=True):
    """Which changes to a picture leave its labels true, and how strong mosaics are."""

    flip: bool = field(default=True, name="mirror")
    flipped_classes: tuple[int, ...] = field(default=(), name="mirrored_classes")
    """For each class, the one that a mirror makes of it. With none, each stays as it is."""
    rot90: bool = field(default=False, name="turn")
    """By quarter turns, as suits pictures taken from above."""
    rotate: bool = False
    """By any angle too, unless a picture has an object with only a box, which that would loosen."""
    colour_matters: bool = True
    mosaic: bool = True
    zoom: bool = True
    recolour: bool = True
    mosaic_share: float = 0.5
    least_mosaic_zoom: float = 0.5
    paste_share: float = 0.0
    """Of the mosaics, those on which objects are copied by their outlines."""


class Recipe(Struct, frozen=True, kw_only=True):
    batch: int = 8
    rate: float = 0.003
    """The highest learning rate."""
    augmentation: Augmentation = field(default=Augmentation(), name="variety")
    repeats: int = 1
    """How many tiles a picture gives in each epoch, close together so that it is decoded once."""
    muon: bool = False
    """Muon moves the filters that mix channels, and AdamW only the rest. It brings its own
    momentum and schedule."""
    frozen_layers: int = 0
    """How many of the first layers keep their weights."""
    frozen_statistics: bool = False
    """Batch normalisation keeps the statistics that it came with."""
    probe_pictures: int = 0
    """The most pictures that a linear probe is fitted to, before the first step."""
