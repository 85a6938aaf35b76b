"""The GPU as a device: graphs, transfers, memory, and the loss scaler on the update."""

import gc
import threading

import numpy as np
import pytest

from darkloom import DarkloomError
from darkloom.graph.request import PlanRequest
from darkloom.kernels.base import Call, Device
from darkloom.kernels.cuda import transfers
from darkloom.kernels.cuda.device import Cuda
from darkloom.kernels.cuda.graphs import Replay
from darkloom.kernels.portable import elementwise, loss_scaler
from darkloom.progress import unwatched
from support.networks import network_of

BLOCK = "[conv] filters=8 size=3 pad=1 batch_normalize=1 activation=leaky "


@pytest.fixture
def device(cupy):
    opened = Cuda()
    with opened.active():
        yield opened


def scaling(delta, scaler, first):
    return Call(loss_scaler.scale_delta, {"delta": delta, "scaler": scaler, "first": first})


def test_a_working_gpu_passes_its_check(device):
    device.prepare(unwatched)


def test_graphs_and_portable_kernels_take_turns_in_order(device, cupy):
    x, scaler = cupy.asarray(np.float32([1, 2, 3])), cupy.zeros(2, np.float32)
    cut = Call(elementwise.limit, {"x": x, "y": x, "most": 15.0, "add": False})
    runnables = device.bind(
        [scaling(x, scaler, 2.0), scaling(x, scaler, 3.0), cut, scaling(x, scaler, 0.5)]
    )
    assert [isinstance(it, Replay) for it in runnables] == [True, False, True]
    for want in ([3, 6, 7.5], [7.5, 7.5, 7.5]):
        for runnable in runnables:
            runnable()
        assert device.to_host(x).tolist() == want


def test_a_failed_capture_leaves_the_gpu_usable(device, cupy):
    def fail():
        raise ValueError("the real cause")

    with pytest.raises(ValueError, match="the real cause"):
        Replay(cupy, [fail])()
    device.prepare(unwatched)


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0), (2, 1, 0)])
@pytest.mark.parametrize("channels", [slice(None), slice(1, 3)])
def test_an_upload_takes_any_layout_and_a_read_sees_the_past(device, cupy, axes, channels):
    whole = cupy.zeros((3, 5, 4), np.float32)
    target = whole[..., channels]
    stored = np.arange(float(target.size)).reshape([target.shape[it] for it in np.argsort(axes)])
    values, want = stored.transpose(axes), np.zeros(whole.shape)
    want[..., channels] = values
    device.upload(target, values)
    stored[...] = -1
    read = device.read_later(whole)
    device.upload(target, values)
    np.testing.assert_array_equal(device.to_host(target), -1)
    np.testing.assert_array_equal(read(), want)


def test_the_host_cannot_pin_memory_without_end(simulator, monkeypatch):
    monkeypatch.setattr(transfers, "_MOST_BYTES_UNDER_WAY", 10_000)
    device = Cuda()
    target = device.empty(1000)
    for number in range(20):
        device.upload(target, np.full(1000, number))
    assert 16 <= target.memory[0] < 19


@pytest.mark.parametrize(
    ("fault", "cost", "scaler", "first"),
    [
        (1.0, 1.0, (2, -3), 4.0),
        (1.0, 1.0, (5, 7), 0.0),
        (1.0, 1.0, (-2, loss_scaler.GROWTH_STREAK - 1), 4.0),
        (np.inf, 1.0, (0, 9), 4.0),
        (np.nan, 1.0, (-loss_scaler.MOST_DOUBLINGS, -2), 0.0),
        (1.0, np.inf, (0, 0), 4.0),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_guard_agrees_with_its_definition(device, fault, cost, scaler, first):
    gradient = np.random.default_rng(0).normal(size=2500)
    gradient[2345] = fault
    results = []
    for it in (Device(), device):
        given = {"gradient": gradient, "controls": [0.1, 3, 0.5], "scaler": scaler}
        arrays = {name: it.xp.asarray(np.float32(values)) for name, values in given.items()}
        spoiling = {"cost": it.xp.asarray(np.float32([cost])), "gradient": arrays["gradient"]}
        calls = (
            Call(loss_scaler.spoil_gradient, spoiling),
            Call(loss_scaler.unscale_and_check, arrays | {"first": first}),
        )
        (*runnables,) = it.bind(calls)
        for runnable in runnables * 2:
            runnable()
            results.append(np.hstack([it.to_host(array) for array in arrays.values()]))
    np.testing.assert_array_equal(results[4:], results[1:4:2])
    assert results[4][2500] == np.float32(0.1 * np.isfinite(fault + cost))


def test_a_plan_follows_new_weights_from_any_thread(cupy):
    cpu, gpu = network_of(BLOCK * 2), network_of(BLOCK * 2, Cuda())
    x, outputs = np.random.default_rng(0).random((1, 3, 6, 8)), []
    for factor in (1, 2):
        for network in (cpu, gpu):
            store = network.store
            store.write_flat("values", factor * store.device.to_host(store.flat("values")))
        thread = threading.Thread(target=lambda: outputs.append(gpu.forward(x)[0]))
        thread.start()
        thread.join()
        np.testing.assert_allclose(outputs[factor - 1], cpu.forward(x)[0], atol=1e-4)


def test_weights_are_copied_for_cudnn_only_after_they_change(simulator):
    network, x = network_of(BLOCK * 2, Cuda()), np.zeros((1, 3, 6, 8))
    network.forward(x)
    first = simulator.gpu.graph_launches
    network.forward(x)
    assert (first, simulator.gpu.graph_launches) == (3, 4)


def test_a_larger_arena_replaces_the_old_one_and_too_large_a_one_is_explained(simulator):
    network, gpu = network_of("[upsample] stride=1 scale=2", Cuda()), simulator.gpu
    gpu.memory_bytes = gpu.used_bytes + 3_000_000

    def plan(batch):
        with network.lock:
            return network.plan(PlanRequest(batch, 100, 100, (0,))).schedule.arena_size * 4

    assert plan(10) + plan(11) > 3_000_000
    with pytest.raises(DarkloomError, match="more memory than is free") as refusal:
        plan(20)
    assert isinstance(refusal.value.__cause__, MemoryError)
    assert gpu.memory_bytes - gpu.used_bytes >= 3_000_000


def test_scratch_memory_goes_back_with_the_arena(simulator):
    network, gpu = network_of(BLOCK * 2, Cuda()), simulator.gpu
    gc.collect()
    gpu.memory_bytes = gpu.used_bytes + 20_000_000
    with network.lock:
        network.plan(PlanRequest(5, 100, 100, (1,)))
        with pytest.raises(DarkloomError, match="more memory than is free"):
            network.plan(PlanRequest(100, 100, 100, (1,)))
    assert gpu.memory_bytes - gpu.used_bytes > 19_990_000


def test_the_drivers_own_lack_of_memory_is_a_memory_error(cupy):
    class Refusal(RuntimeError):
        status = 2

    def refuse():
        raise Refusal

    with pytest.raises(MemoryError), network_of(BLOCK, Cuda()).lock:
        # Before the lock is left, which is where training tries more subdivisions.
        with pytest.raises(MemoryError):
            Replay(cupy, [refuse])()
        refuse()


@pytest.mark.parametrize(("context", "visited"), [(0, [1, 1]), (1234, [1, 0])])
def test_another_gpu_does_not_start_the_first(simulator, monkeypatch, context, visited):
    """CuPy leaves a device by setting the one before, and setting a GPU starts it."""
    current, cuda = [0], simulator.cuda

    class Switching(cuda.Device):
        def use(self):
            current.append(self.id)

        def __enter__(self):
            self.before = current[-1]
            self.use()

        def __exit__(self, *_):
            current.append(self.before)

    monkeypatch.setattr(cuda, "Device", Switching)
    monkeypatch.setattr(cuda.runtime, "getDevice", lambda: current[-1])
    monkeypatch.setattr(cuda.driver, "ctxGetCurrent", lambda: context)
    with Cuda(1).active():
        inside = current[-1]
    assert [inside, current[-1]] == visited and (0 in current[1:]) == bool(context)
