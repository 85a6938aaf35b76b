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
    shared = [None, None], threading.Barrier(2, timeout=120)
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(train, [Threads(rank, *shared) for rank in range(2)]))
