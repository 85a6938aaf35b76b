"""The [net] section: the input's size, and how Darknet would train the network."""

from dataclasses import dataclass
from typing import ClassVar

from darkloom.layers.loading import PictureLoading
from darkloom.layers.options import DEAD, NEEDLESS, because, option

LARGEST_SIDE = 16_384
POLICIES = ("constant", "step", "steps", "exp", "poly", "sigmoid", "random", "sgdr")


@dataclass(frozen=True, kw_only=True)
class Net(PictureLoading):
    """The first section: the input's size, and how Darknet would train the network."""

    width: int = option(0, "Of the input, in pixels.", 1, LARGEST_SIDE)
    height: int = option(0, "Of the input, in pixels.", 1, LARGEST_SIDE)
    channels: int = option(0, "Of the input: 3 for colour, 1 for grey.", 1, 4096)
    inputs: int = option(0, "Instead of those three: the length of an input vector.", 0, 2**24)
    letter_box: bool = option(False, "Fit pictures inside the input instead of stretching them.")

    batch: int = option(1, "Pictures in one iteration.", 1)
    subdivisions: int = option(1, "How many forward passes an iteration is cut into.", 1)
    time_steps: int = option(1, "Rows of each sequence. An iteration has batch sequences.", 1, 4096)
    sequential_subdivisions: int | None = option(
        None, "With track: how many separate stretches of video the subdivisions make.", 1
    )
    seq_scales: tuple[float, ...] = option((), "Multiplies that number at each of steps.", 0)
    contrastive: bool = option(False, "Pictures come in pairs, each made from one original.")
    max_batches: int = option(0, "The last iteration.", 0)
    learning_rate: float = option(0.001, "The rate that the policy starts from.", 0)
    momentum: float = option(0.9, "How much of the last change carries on.", 0, 1)
    decay: float = option(0.0001, "Pulls weights towards zero.", 0)
    adam: bool = option(False, "Use Adam instead of momentum.")
    b1: float = option(0.9, "Adam's memory of the gradient.", 0, 0.999999)
    b2: float = option(0.999, "Adam's memory of its square.", 0, 0.999999)
    eps: float = option(1e-6, "Keeps Adam's division finite.", 1e-30)
    ema_alpha: float = option(0.0, "Average the weights over the second half of training.", 0, 1)
    loss_scale: float = option(1.0, "Multiplies deltas, and is divided out by the update.", 1e-6)
    clip: float = option(0.0, "The clip of every layer that has none of its own.", 0)
    adversarial_lr: float = option(0.0, "How far pictures are changed to hide their objects.", 0)
    weights_reject_freq: int = option(0, "Iterations between restarts of look-alike filters.", 0)
    num_sigmas_reject_badlabels: float = option(
        0.0, "In the last quarter, [yolo] drops deltas this many deviations too large.", 0
    )
    badlabels_rejection_percentage: float = option(
        0.0, "Or it drops this percentage of the largest.", 0, 100
    )
    equidistant_point: int = option(0, "After this iteration it drops ever more small deltas.", 0)

    policy: str = option("constant", "How the rate changes.", choices=POLICIES)
    burn_in: int = option(0, "Iterations over which the rate rises from zero.", 0)
    power: float = option(4.0, "The exponent of burn-in, poly and random.", 0)
    step: int = option(1, "The period of step; the midpoint of sigmoid.", 1)
    scale: float = option(1.0, "The factor of step.", 0)
    steps: tuple[int, ...] = option((), "The iterations at which steps changes the rate.")
    scales: tuple[float, ...] = option((), "The factor at each of them.", 0)
    gamma: float = option(1.0, "The base of exp; the steepness of sigmoid.")
    learning_rate_min: float = option(1e-5, "The lowest rate of sgdr.", 0)
    sgdr_cycle: int | None = option(None, "Its first cycle; by default, max_batches.", 1)
    sgdr_mult: int = option(2, "How much longer each cycle is than the last.", 1)

    inert: ClassVar = {
        **because(NEEDLESS, "optimized_memory workspace_size_limit_mb use_cuda_graph"),
        **because("it only changes what Darknet shows", "show_receptive_field attention"),
        **because("numbers that are not finite are reported, not patched", "try_fix_nan"),
        **because("it serves a form of [contrastive] that Darknet cannot load", "unsupervised"),
        **because(DEAD, "max_epochs seen"),
    }

    def __post_init__(self) -> None:
        if self.inputs and not (self.width or self.height or self.channels):
            for key, value in {"width": 1, "height": 1, "channels": self.inputs}.items():
                object.__setattr__(self, key, value)
        for key in ("width", "height", "channels"):
            if not getattr(self, key):
                raise self.error(key, f"[net] does not give the input's {key}. Add {key}=.")
        if self.policy == "steps" and len(self.scales) < max(len(self.steps), 1):
            raise self.error("scales", "policy=steps needs steps=, and one of scales= for each.")

    @property
    def pictures_an_iteration(self) -> int:
        return max(self.batch // self.subdivisions, 1) * self.subdivisions * self.time_steps

    def steps_in(self, rows: int) -> int:
        """A batch that is not whole sequences is one time step of that many streams."""
        return 1 if rows % self.time_steps else self.time_steps
