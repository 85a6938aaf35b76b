"""How the learning rate changes over a training."""

from itertools import takewhile
from math import cos, exp, pi, prod
from random import Random

from darkloom.layers.net import Net


def darknet_rate(net: Net, iteration: int) -> float:
    """The rate that the cfg's policy gives. The first update is iteration 1."""
    if iteration < net.burn_in:
        return float(net.learning_rate * (iteration / net.burn_in) ** net.power)
    if net.policy == "sgdr":
        return _restarting_cosine(net, iteration)
    return net.learning_rate * _factor(net, iteration)


def sequences_at(net: Net, iteration: int) -> int:
    """How many separate stretches of video the subdivisions of this iteration make."""
    factor = prod(net.seq_scales[: _steps_passed(net, iteration)])
    count = int((net.sequential_subdivisions or net.subdivisions) * factor)
    return min(max(count, 1), net.subdivisions)


def cosine(progress: float, lowest: float) -> float:
    """Falls from 1 to `lowest` as `progress` goes from 0 to 1."""
    return lowest + (1 - lowest) * (1 + cos(pi * progress)) / 2


def warmup_stable_decay(progress: float, lowest: float) -> float:
    """After the warm-up: 1 for half of the way, and then a straight line down to `lowest`."""
    return min(1.0, lowest + 2 * (1 - progress))


def _factor(net: Net, iteration: int) -> float:
    match net.policy:
        case "step":
            return net.scale ** (iteration // net.step)
        case "steps":
            return prod(net.scales[: _steps_passed(net, iteration)])
        case "exp":
            return net.gamma**iteration
        case "poly":
            return float(max(1 - iteration / _last_iteration(net), 0) ** net.power)
        case "sigmoid":
            return 1 / (1 + exp(min(net.gamma * (iteration - net.step), 700)))
        case "random":
            return float(Random(iteration).random() ** net.power)
    return 1.0


def _steps_passed(net: Net, iteration: int) -> int:
    return len(list(takewhile(lambda step: step <= iteration, net.steps)))


def _restarting_cosine(net: Net, iteration: int) -> float:
    start, length = 0, net.sgdr_cycle or _last_iteration(net)
    while start + length < iteration:
        start, length = start + length, length * net.sgdr_mult
    height = net.learning_rate - net.learning_rate_min
    return net.learning_rate_min + height * cosine((iteration - start) / length, 0)


def _last_iteration(net: Net) -> int:
    if not net.max_batches:
        raise net.error("policy", f"policy={net.policy} needs max_batches=.")
    return net.max_batches
