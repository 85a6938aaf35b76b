"""The keys that steer how `darkloom darknet` loads and augments training pictures."""

from dataclasses import dataclass

from darkloom.layers.options import Options, option


@dataclass(frozen=True, kw_only=True)
class PictureLoading(Options):
    """Those of [net]."""

    flip: bool = option(True, "Mirror half of the pictures.")
    hue: float = option(0.0, "Turns colours by up to this share of the circle.")
    saturation: float = option(1.0, "Multiplies or divides saturation by up to this.", 0)
    exposure: float = option(1.0, "Multiplies or divides brightness by up to this.", 0)
    blur: int = option(0, "The size of an occasional blur; 1 blurs only the background.", 0, 1000)
    gaussian_noise: int = option(0, "Detectors: the noise on half of the pictures, of 255.", 0)
    mixup: int = option(0, "Blend two pictures. 2 means cutmix, 3 mosaic and 4 both.", 0, 4)
    cutmix: bool = option(False, "Classifiers: paste a part of one picture into another.")
    mosaic: bool = option(False, "Piece a picture together from four.")
    mosaic_bound: bool = option(False, "Detectors: cut boxes at the edge of their mosaic tile.")
    resize_step: int = option(32, "Detectors: sizes drawn by random= are multiples of this.", 1)
    dynamic_minibatch: bool = option(False, "Detectors: smaller sizes get larger batches.")
    track: bool = option(False, "Detectors: the list holds consecutive frames of a video.")
    augment_speed: int = option(2, "With track, the longest step between frames.", 0)
    contrastive_jit_flip: bool = option(False, "The two pictures of a pair are cut differently.")
    contrastive_color: bool = option(False, "The two pictures of a pair are coloured differently.")
    angle: float = option(0.0, "Classifiers: turns pictures by up to this many degrees.")
    aspect: float = option(1.0, "Classifiers: stretches pictures by up to this.", 0)
    min_crop: int | None = option(None, "Classifiers: least short side; by default, width.", 1)
    max_crop: int | None = option(None, "Classifiers: greatest; by default, twice width.", 1)
    label_smooth_eps: float = option(0.0, "Classifiers: the other classes' share of 1.", 0, 1)
    max_chart_loss: float = option(20.0, "The top of chart.png.", 1e-6)

    @property
    def mixing(self) -> tuple[str, ...]:
        """The ways in which pictures are mixed. Either of the others wins over mixup."""
        named = ("cutmix",) * self.cutmix + ("mosaic",) * self.mosaic
        return named or ((), ("mixup",), ("cutmix",), ("mosaic",), ("cutmix", "mosaic"))[self.mixup]


@dataclass(frozen=True, kw_only=True)
class BoxLoading(Options):
    """Those of a head. Only the last head's count."""

    jitter: float = option(0.2, "Each edge of a picture moves by up to this share.", 0, 10)
    resize: float = option(1.0, "Zooms in or out by up to this; below 1, only out.", 0.01, 100)
    random: float = option(0.0, "Varies the input's size by up to this; 1 means 1.4.", 0, 10)
