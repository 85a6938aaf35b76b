"""The [net] section: the input's size, and how Darknet would train the network."""

from dataclasses import dataclass
from typing import ClassVar

from darkloom.layers.options import Options, because, option, when_off

LARGEST_SIDE = 16_384
POLICIES = ("constant", "step", "steps", "exp", "poly", "sigmoid", "random", "sgdr")
LOADER_KEY = "it steers Darknet's own picture loader"


@dataclass(frozen=True, kw_only=True)
class Net(Options):
    width: int = option(0, "Of the input, in pixels.", 1, LARGEST_SIDE)
    height: int = option(0, "Of the input, in pixels.", 1, LARGEST_SIDE)
    channels: int = option(0, "Of the input: 3 for colour, 1 for grey.", 1, 4096)
    letter_box: bool = option(False, "Fit pictures inside the input instead of stretching them.")

    batch: int = option(1, "Pictures in one iteration.", 1)
    subdivisions: int = option(1, "How many forward passes an iteration is cut into.", 1)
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

    refused: ClassVar = {
        "time_steps": "1",
        **when_off("contrastive adversarial_lr weights_reject_freq equidistant_point"),
        **when_off("badlabels_rejection_percentage num_sigmas_reject_badlabels"),
    }
    inert: ClassVar = {
        **because(
            LOADER_KEY,
            "angle aspect saturation exposure hue flip blur gaussian_noise min_crop max_crop "
            "mixup cutmix mosaic mosaic_bound resize_step dynamic_minibatch label_smooth_eps "
            "track augment_speed sequential_subdivisions seq_scales",
        ),
        **because(
            "the compiler plans memory and launches by itself",
            "optimized_memory workspace_size_limit_mb use_cuda_graph",
        ),
        **because("it only changes what Darknet shows", "max_chart_loss show_receptive_field"),
        **because("numbers that are not finite are reported, not patched", "try_fix_nan"),
        **because("the input's size comes from width, height and channels", "inputs"),
    }

    def __post_init__(self) -> None:
        for key in ("width", "height", "channels"):
            if not getattr(self, key):
                raise self.error(key, f"[net] does not give the input's {key}. Add {key}=.")
        if self.policy == "steps" and len(self.scales) < max(len(self.steps), 1):
            raise self.error("scales", "policy=steps needs steps=, and one of scales= for each.")

    @property
    def pictures_an_iteration(self) -> int:
        return max(self.batch // self.subdivisions, 1) * self.subdivisions
