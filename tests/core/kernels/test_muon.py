import numpy as np
import pytest

from darkloom.kernels.portable.muon import Matrix, muon


@pytest.mark.parametrize("shape", [(40, 12), (12, 40)])
def test_the_step_keeps_the_momentums_directions_and_evens_out_their_sizes(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    moment = left * np.geomspace(20, 1, 12) @ right
    values = np.ones(moment.size + 3)
    muon(values, np.r_[9, 9, 9, moment.ravel()], np.array([0.1]), (Matrix(3, *shape, 2, 0.5),))
    step = (values[3:].reshape(shape) - (1 - 0.1 * 2 * 0.5)) / (0.1 * 2 * np.sqrt(40))
    sizes = np.diag(inner := left.T @ step @ right.T)
    np.testing.assert_allclose(inner, np.diag(sizes), atol=1e-9)
    assert 0.6 < sizes.min() < sizes.max() < 1.25 and values[:3].tolist() == [1, 1, 1]


def test_blocks_cover_a_large_matrix_once_and_leave_a_thin_one_whole():
    blocks = [(it.start, it.rows, it.columns) for it in Matrix(8, 150, 100).in_blocks()]
    assert blocks == [(8, 64, 100), (6408, 64, 100), (12808, 22, 100)]
    assert Matrix(8, 500, 64).in_blocks() == [Matrix(8, 500, 64)]
