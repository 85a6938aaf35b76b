import sys
from types import ModuleType

import numpy as np

from darkloom.kernels.arrays import namespace


def test_host_arrays_need_nothing_of_a_cupy_that_another_thread_is_still_importing(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", ModuleType("cupy"))
    assert namespace(np.zeros(2)) is namespace(np.zeros(2).sum()) is np
