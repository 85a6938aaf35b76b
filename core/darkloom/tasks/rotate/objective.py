"""How our recipe trains rotated boxes."""

from darkloom.graph.ops.losses import AngleLoss
from darkloom.kernels.portable.angle_loss import AngleRules
from darkloom.training.box_objective import BoxObjective

LOSS = AngleRules(
    divergence_weight=2.0,
    phase_weight=0.5,
)


class RotatedBoxObjective(BoxObjective):
    loss, loss_options = AngleLoss, {"shape_rules": LOSS}
