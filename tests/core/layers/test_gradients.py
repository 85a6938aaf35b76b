"""Backward passes against finite differences."""

import pytest

from darkloom.kernels.portable.activations import ACTIVATIONS
from support.networks import check_layers

CONV = "[conv] filters=4 size=3 pad=1 activation=tanh"
NETWORKS = [
    *(f"[conv] filters=4 activation={name}" for name in ACTIVATIONS),
    "[conv] filters=6 groups=3 size=3 stride_x=2 dilation=2 padding=2 activation=swish",
    "[conv] filters=3 groups=3 size=2 stride=3 batch_normalize=1 activation=mish",
    "[conv] filters=2 size=2 dilation=3 batch_normalize=1 activation=normalize_channels_softmax",
    f"{CONV} [maxpool] size=3 stride=2 [upsample] stride=3 scale=0.5",
    f"{CONV} [upsample] stride=-2 [shortcut] from=-1 activation=gelu",
    f"{CONV} [avgpool] [conv] filters=4 [scale_channels] from=0",
    f"{CONV} [conv] filters=1 [scale_channels] from=0 scale_wh=1 activation=tanh",
    f"{CONV} [conv] filters=2 [route] layers=0,1,0 groups=2 group_id=1 [shortcut] from=0,1",
    f"{CONV} [connected] output=5 batch_normalize=1 activation=tanh",
    f"{CONV} [batchnorm] [l2norm] [sam] from=0 activation=swish",
    f"{CONV} [lrn] size=3 alpha=0.3 [lrn] size=4 alpha=0.1 kappa=2",
    f"{CONV} [maxpool] size=3 maxpool_zero_nonmax=1 [local_avgpool] size=3 stride=2",
    f"{CONV} [conv] filters=4 size=3 pad=1 batch_normalize=1 [conv] filters=4 size=3 pad=1 "
    "batch_normalize=1 share_index=1 [conv] filters=4 size=3 dilation=2 pad=1 share_index=-1",
    "[deconv] filters=2 size=3 stride=2 batch_normalize=1 [local] filters=2 size=2 pad=1 stride=3",
    *(
        f"{CONV} [conv] filters=2 [conv] filters=6 [conv] filters=4 [shortcut] from=0,1,2 "
        f"weights_type={weights} weights_normalization={normalization}"
        for weights in ("per_feature", "per_channel")
        for normalization in ("none", "relu", "softmax")
    ),
]
LSTM = "[conv_lstm] output=2 pad=1"
RECURRENT = [
    "[rnn] output=3 hidden=4 activation=tanh shortcut=1 logistic=2",
    "[rnn] output=3 hidden=4 activation=tanh batch_normalize=1",
    "[crnn] output=2 hidden=4 pad=1 dilation=2 groups=2 activation=tanh shortcut=1",
    "[gru] output=3 tanh=1",
    "[gru] output=3 batch_normalize=1",
    "[lstm] output=3 batch_normalize=1",
    f"{LSTM} peephole=1 batch_normalize=1",
    f"{LSTM} lstm_activation=elu state_constrain=1",
    "[conv_lstm] output=4 pad=1 bottleneck=1 shortcut=1 peephole=1",
]


@pytest.mark.parametrize("layers", NETWORKS)
def test_gradients(layers):
    check_layers(layers, pictures=3)
    if "batch_normalize" in layers:
        check_layers(layers, frozen=frozenset(range(9)))


@pytest.mark.parametrize("layers", RECURRENT)
def test_gradients_through_time(layers):
    check_layers(layers, pictures=12, net="width=4 height=3 channels=2 time_steps=3")
