"""Options of the detection heads that Darknet's own numbers do not cover.

Each head here is fed its logits directly, on a grid of 2 by 2 cells.
"""

from math import log

import numpy as np
import pytest

from darkloom.darknet_files.trees import read_tree
from darkloom.errors import FileError
from darkloom.inference.decoding import decode, embeddings
from support.networks import lesson, network_of

TREE = "animal -1\nplant -1\ncat 0\ndog 0\nfern 1\noak 1\n"
BOX = [0.3, 0.8, 0.2, 0.3]  # In row 1, column 0.


def head_of(layers, channels, net="", pictures=1):
    network = network_of(layers, net=f"width=2 height=2 channels={channels} {net}")
    return network, np.random.default_rng(0).normal(size=(pictures, 2, 2, channels))


def decoded(network, x, threshold=-1, **options):
    heads = [it.head(2, 2) for it in network.architecture.heads.values()]
    outputs = network.infer(x, network.architecture.final_layers)
    return decode(heads, [it[0] for it in outputs], threshold, **options)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(axis=-1, keepdims=True)


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "my.tree").write_text(TREE)
    return tmp_path / "my.tree"


@pytest.mark.parametrize(
    ("point", "cell", "offset"),
    [("left_top", (0, 0), (0.4, 0.9)), ("right_bottom", (1, 1), (0.2, 0.5))],
)
@pytest.mark.parametrize("loss", ["mse", "giou"])
def test_a_gaussian_head_may_place_corners(point, cell, offset, loss):
    layers = f"[gaussian_yolo] classes=1 anchors=1,1 yolo_point={point} iou_loss={loss}"
    (network, x), box = head_of(layers, 10), [0.4, 0.6, 0.4, 0.3]
    x[0, *cell, :8:2] = [*(log(it / (1 - it)) for it in offset), log(0.8), log(0.6)]
    np.testing.assert_allclose(decoded(network, x).boxes[3 * cell[0]], box)
    x[0, *cell, :8:2] += [0.2, -0.2, 0.1, -0.1]
    _, delta = lesson(network, x, [[[*box, 0]]])
    assert np.argwhere(delta[0, ..., 9]).tolist() == [list(cell)]
    before = np.abs(decoded(network, x).boxes[3 * cell[0]] - box).sum()
    assert np.abs(decoded(network, x + 0.002 * delta).boxes[3 * cell[0]] - box).sum() < before


def test_a_region_with_a_tree_learns_each_group_on_the_way_to_the_root(tree):
    network, x = head_of(f"[region] classes=6 anchors=1,1 tree={tree} class_scale=2", 11)
    _, delta = lesson(network, x, [[[*BOX, 3]]])
    shares = softmax(x[0, 1, 0, 5:].reshape(3, 2))
    want = 2 * (np.array([[1, 0], [0, 1], shares[2]]) - shares)
    np.testing.assert_allclose(delta[0, 1, 0, 5:], want.ravel(), atol=1e-7)


def test_a_label_without_a_place_teaches_only_the_slot_that_believes_it_most(tree):
    network, x = head_of(f"[region] classes=6 anchors=1,1 tree={tree}", 11)
    x[0, 0, 1, [4, 6, 9]] = 3
    _, delta = lesson(network, x, [[[999999, 999999, 999999, 999999, 4]]], seen=0)
    assert np.argwhere(delta[0]).tolist() == [[0, 1, field] for field in (5, 6, 9, 10)]


def test_a_tree_gives_the_most_specific_class_that_is_likely(tree):
    network, x = head_of(f"[region] classes=6 anchors=1,1 tree={tree}", 11)
    x[..., 4] = -9
    x[0, 0, :, 4:] = np.log([[3, 0.9, 0.1, 0.2, 0.8, 0.5, 0.5], [3, 0.9, 0.1, 0.5, 0.5, 0.5, 0.5]])
    want = [[0, 0, 0, 0.72, 0, 0], [0.9, 0, 0, 0, 0, 0]]
    np.testing.assert_allclose(decoded(network, x, 0.25).scores, want)
    mapped = decoded(network, x, 0.25, class_map=(3, 2)).scores
    np.testing.assert_allclose(mapped, 0.75 * np.array([[0.72, 0], [0.45, 0.45]]))


def test_tree_files(tree):
    assert read_tree(tree).target(3).tolist() == [1, 0, 0, 1, -1234, -1234]
    assert read_tree(tree).leaves.tolist() == [False, False, True, True, True, True]
    tree.write_text(TREE.replace("cat 0", "cat 3"))
    with pytest.raises(FileError, match=r"my.tree:3: 'cat 3' needs .* an earlier line"):
        read_tree(tree)


@pytest.mark.parametrize("classfix", [-1, 2])
def test_classfix(classfix):
    network, x = head_of(f"[region] classes=2 softmax=1 anchors=2,2 classfix={classfix}", 7)
    x[..., :4] = 0  # Boxes as large as the picture, about the middle of each cell.
    _, delta = lesson(network, x, [[[0.45, 0.25, 1, 1, 1]]])
    objectness, iou = sigmoid(x[0, 0, 1, 4]), 0.7 / 1.3
    if classfix == -1:
        want = [(iou - objectness) * objectness * (1 - objectness), 0, 0]
    else:
        want = [0, *objectness * ([0, 1] - softmax(x[0, 0, 1, 5:]))]
    np.testing.assert_allclose(delta[0, 0, 1, 4:], want, atol=1e-7)


def test_a_background_class_takes_the_place_of_objectness():
    network, x = head_of("[region] classes=2 softmax=1 background=1 thresh=1 anchors=1,1", 7)
    shares = softmax(x[0, ..., 4:])
    np.testing.assert_allclose(decoded(network, x).scores, shares[..., 1:].reshape(4, 2))
    want = np.zeros((2, 2, 3))
    want[..., 0], want[1, 0] = 1 - shares[..., 0], [0, 0, 1] - shares[1, 0]
    np.testing.assert_allclose(lesson(network, x, [[[*BOX, 1]]])[1][0, ..., 4:], want)


def test_a_regions_mask_outputs_change_nothing_else():
    layers, usual = "[region] classes=2 softmax=1 anchors=1,1", [0, 1, 2, 3, 6, 7, 8]
    (masked, x), (plain, _) = head_of(f"{layers} coords=6", 9), head_of(layers, 7)
    got, want = lesson(masked, x, [[[*BOX, 1]]]), lesson(plain, x[..., usual], [[[*BOX, 1]]])
    np.testing.assert_allclose(np.array(got)[..., usual], want)
    np.testing.assert_allclose(got[0][..., 4:6], sigmoid(x[..., 4:6]))


@pytest.mark.parametrize(
    ("option", "seen", "side", "boxes"),
    [
        ("forced=1", 0, 0.2, {1}),
        ("forced=1", 0, 0.5, {0}),
        ("random=1", 0, 0.2, {0, 1}),
        ("random=1", 64_000, 0.2, {1}),
    ],
)
def test_the_box_that_the_first_yolo_holds_responsible(option, seen, side, boxes):
    network = network_of(f"[detection] side=1 num=2 {option}", net="inputs=11")
    x = np.tile([0, 0.5, 0.5, 0.5, 0.5, 0.9, 0.9, 0.5, 0.5, 0.3, 0.3], (30, 1, 1, 1))
    _, delta = lesson(network, x, [[[0.5, 0.5, side, side, 0]]] * 30, seen=seen)
    assert set(delta[:, 0, 0, 1:3].argmax(axis=1)) == boxes


EMBEDDING = "[empty] [route] layers=0 groups=2 [yolo] classes=1 anchors=1,1 embedding_layer=0"


@pytest.mark.parametrize("most", [1, 3, 50])
def test_contrastive_deltas_follow_darknets_loops(most):
    contrast = f"[contrastive] yolo_layer=2 temperature=0.5 contrastive_neg_max={most}"
    network, x = head_of(f"{EMBEDDING} [route] layers=0 {contrast}", 12, pictures=6)
    ids, z = [7, 7, 7, 8, 8, 9], x[:, 1, 0]
    _, delta = lesson(network, x, [[[*BOX, 0, it]] for it in ids])
    cosine = z @ z.T / np.outer(*[np.linalg.norm(z, axis=1)] * 2)
    power, want = np.exp(cosine / 0.5), np.zeros_like(delta)

    def share(i, j):
        ratio = power[i, j] / sum(power[k, j] for k in range(6) if k not in (i, j))
        return ratio if ratio <= 1 else 0.9999

    for i in range(5):
        positives = [j for j in range(6) if j != i and ids[j] == ids[i]]
        negatives = ([k for k in range(6) if ids[k] != ids[i]] * len(positives))[:most]
        pull = sum((z[j] - cosine[i, j] * z[i]) * (1 - share(i, j)) for j in positives)
        pull -= sum((z[k] - cosine[i, k] * z[i]) * share(i, k) for k in negatives)
        want[i, 1, 0] = pull / (len(positives) * 0.5 * np.linalg.norm(z[i]))
    np.testing.assert_allclose(delta, want, atol=1e-9)


def test_each_candidate_has_the_embedding_of_its_slot():
    network, x = head_of(EMBEDDING, 12)
    x[0, ..., 4] = [[-5, 5], [5, -5]]
    heads = [network.architecture.heads[2].head(2, 2)]
    output, vectors = network.infer(x, (2, *network.architecture.embedding_layers))
    np.testing.assert_array_equal(embeddings(heads, output, vectors, 0.5), x[0, [0, 1], [1, 0]])


def test_the_adversarial_delta_turns_away_from_what_is_seen():
    network, x = head_of("[yolo] classes=2 anchors=1,1", 7)
    x[..., 4] = -3
    x[0, 0, 0, 4:] = [2, 2, -2]
    y, delta = lesson(network, x, [[]], adversarial=True)
    want = np.zeros_like(y)
    want[..., 4] = -y[..., 4]
    want[0, 0, 0] = [0, 0, 0, 0, 0, 0, 1] - y[0, 0, 0]
    np.testing.assert_allclose(delta, want * np.exp(x[..., 2:4].mean(axis=-1, keepdims=True)) / 2)
    gaussian, wide = head_of("[gaussian_yolo] classes=2 anchors=1,1", 11)
    wide[..., [0, 2, 4, 6, 8, 9, 10]] = x
    _, wide_delta = lesson(gaussian, wide, [[]], adversarial=True)
    np.testing.assert_allclose(wide_delta, np.insert(delta, [1, 2, 3, 4], 0, axis=-1))


@pytest.mark.parametrize(
    ("option", "drops"),
    [
        ("num_sigmas_reject_badlabels=0.1", "large"),
        ("badlabels_rejection_percentage=50", "large"),
        ("equidistant_point=750", "small"),
    ],
)
def test_late_in_training_deltas_are_dropped_from_one_end(option, drops):
    network, x = head_of("[yolo] classes=2 anchors=1,1", 7, f"max_batches=1000 {option}", 4)
    truth = [[[*BOX, 1]]] * 4
    _, plain = lesson(network, x, truth, iteration=750)
    np.testing.assert_array_equal(plain, lesson(network, x, truth)[1])
    for _ in range(30):  # The thresholds follow running averages.
        _, filtered = lesson(network, x, truth, iteration=1000)
    kept, lost = np.abs(plain[filtered != 0]), np.abs(plain[filtered != plain])
    assert lost.min() > kept.max() if drops == "large" else lost.max() < kept.min()
