"""How our recipe trains masks: their first weights and their loss."""

import numpy as np

from darkloom.graph.ops.losses import MaskLoss
from darkloom.kernels.portable.mask_loss import MaskRules
from darkloom.layers.shape_heads import YoloMask
from darkloom.models.network import Network
from darkloom.training.box_objective import BoxObjective, projection

LOSS = MaskRules(
    cross_entropy_weight=3.0,
    dice_weight=2.0,
)


_FIRST_COEFFICIENT = 0.5


class MaskObjective(BoxObjective):
    loss, loss_options = MaskLoss, {"shape_rules": LOSS}

    def initialise(self, network: Network, seed: int) -> None:
        """Prototypes learn only through their coefficients, so those must not start at zero."""
        super().initialise(network, seed)
        architecture = network.architecture
        count = architecture.graph.outputs[architecture.shape_layers[-1]].channels
        for index, head in architecture.shape_heads.items():
            assert isinstance(head, YoloMask)
            biases, _ = projection(architecture, index)
            fields = np.zeros(count + head.frequencies**2)
            fields[:count] = _FIRST_COEFFICIENT * (-1) ** np.arange(count)
            fields[count] = _FIRST_COEFFICIENT  # Of the cosine that is 1 all over the box.
            network.store.write(biases, np.resize(fields, biases.size))
