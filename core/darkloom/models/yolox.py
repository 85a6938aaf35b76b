"""YOLOX (Ge and others, 2021) as a plain Darknet cfg.

Its Focus stem is exactly a 6×6 convolution with stride 2. The box and class towers of each level
are routed into one convolution before a [yolo] with one anchor.
"""

from dataclasses import dataclass, field

CLASSES = 80
STRIDES = (8, 16, 32)
ANCHORS_PX = (20, 64, 180)
"""YOLOX has none. These only say which head is for which sizes, to Darknet's own training."""
SCALE_XY = 64
"""YOLOX's centres are linear, as the middle of a logistic is when it is stretched this far."""


@dataclass(frozen=True)
class Variant:
    width: int
    """The channels of the stem, of which all others are multiples."""
    is_separable: bool
    """Whether a 3×3 convolution is a depthwise one and then a pointwise one."""


VARIANTS = {
    "yolox-nano": Variant(16, is_separable=True),
    "yolox-tiny": Variant(24, is_separable=False),
    "yolox-s": Variant(32, is_separable=False),
}


def yolox_cfg(name: str, side: int) -> str:
    layers = _Layers(VARIANTS[name])
    levels = layers.neck(*layers.backbone())
    for level, source in enumerate(levels):
        layers.head(source, level)
    # It learnt from letterboxed pictures, and misses people in a stretched 16:9 frame.
    net = f"[net]\nwidth={side}\nheight={side}\nchannels=3\nletter_box=1\n"
    return "\n".join([net, *layers.sections])


@dataclass
class _Layers:
    """Each method adds sections, and returns the number of the last."""

    variant: Variant
    sections: list[str] = field(default_factory=list)
    channels: list[int] = field(default_factory=list)

    def backbone(self) -> list[int]:
        width, ends = self.variant.width, []
        self._convolution(width, "size=6\nstride=2\npadding=2\n")
        for times, depth in ((2, 1), (4, 3), (8, 3)):
            self._spatial(times * width, stride=2)
            ends.append(self._csp(times * width, depth, has_shortcuts=True))
        self._spatial(16 * width, stride=2)
        pools = [self._pointwise(8 * width)]
        for _ in range(3):  # In a row, they equal pools of 5, 9 and 13.
            pools.append(self._add("[maxpool]\nsize=5\nstride=1\n"))
        self._route(*pools)
        self._pointwise(16 * width)
        return [*ends[1:], self._csp(16 * width)]

    def neck(self, fine: int, middle: int, coarse: int) -> list[int]:
        laterals = []
        for finer in (middle, fine):
            laterals.append(self._pointwise(self.channels[finer]))
            self._route(self._add("[upsample]\nstride=2\n"), finer)
            self._csp(self.channels[finer])
        levels = [len(self.sections) - 1]
        for lateral in reversed(laterals):
            self._route(self._spatial(self.channels[lateral], stride=2), lateral)
            levels.append(self._csp(self.channels[-1]))
        return levels

    def head(self, source: int, level: int) -> int:
        filters, towers = 4 * self.variant.width, []
        self._route(source)
        stem = self._pointwise(filters)
        for _ in ("boxes", "classes"):
            self._route(stem)
            self._spatial(filters)
            towers.append(self._spatial(filters))
        self._route(*towers)
        self._add(f"[convolutional]\nfilters={5 + CLASSES}\nsize=1\nstride=1\nactivation=linear\n")
        anchors = ",".join(f"{side},{side}" for side in ANCHORS_PX)
        return self._add(
            f"[yolo]\nmask={level}\nanchors={anchors}\nclasses={CLASSES}\nnum={len(STRIDES)}\n"
            f"scale_x_y={SCALE_XY}\n"
        )

    def _csp(self, filters: int, depth: int = 1, has_shortcuts: bool = False) -> int:
        source, half = len(self.sections) - 1, filters // 2
        bypass = self._pointwise(half)
        self._route(source)
        end = self._pointwise(half)
        for _ in range(depth):
            self._pointwise(half)
            last = self._spatial(half)
            if has_shortcuts:
                last = self._add(f"[shortcut]\nfrom={end - last - 1}\nactivation=linear\n")
            end = last
        self._route(end, bypass)
        return self._pointwise(filters)

    def _spatial(self, filters: int, stride: int = 1) -> int:
        shape = f"size=3\nstride={stride}\npad=1\n"
        if not self.variant.is_separable:
            return self._convolution(filters, shape)
        self._convolution(self.channels[-1], f"groups={self.channels[-1]}\n{shape}")
        return self._pointwise(filters)

    def _pointwise(self, filters: int) -> int:
        return self._convolution(filters, "size=1\nstride=1\n")

    def _convolution(self, filters: int, shape: str) -> int:
        text = f"[convolutional]\nbatch_normalize=1\nfilters={filters}\n{shape}activation=swish\n"
        return self._add(text, filters)

    def _route(self, *sources: int) -> int:
        if sources == (len(self.sections) - 1,):
            return sources[0]
        layers = ",".join(str(it - len(self.sections)) for it in sources)
        return self._add(f"[route]\nlayers={layers}\n", sum(self.channels[it] for it in sources))

    def _add(self, section: str, channels: int | None = None) -> int:
        self.sections.append(section)
        self.channels.append(channels or self.channels[-1])
        return len(self.sections) - 1
