"""Two ranks as threads of this process."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from darkloom.training.ranks import Ranks


class Threads(Ranks):
    count = 2

    def __init__(self, rank, table, barrier):
        self.rank, self._table, self._barrier = rank, table, barrier

    def gather(self, value, kind):
        self._table[self.rank] = value
        self._barrier.wait()
        values = list(self._table)
        self._barrier.wait()
        return values

    def add_up(self, array):
        array[...] = sum(self.gather(array.copy(), np.ndarray))


def in_two_ranks(train):
    """A rank that fails frees the other from waiting, and its own error is the one raised."""
    table, barrier = [None, None], threading.Barrier(2, timeout=120)

    def live(rank):
        try:
            return train(Threads(rank, table, barrier))
        except threading.BrokenBarrierError as error:
            return error
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(live, range(2)))
    assert not barrier.broken, "a rank waited in vain"
    return results
