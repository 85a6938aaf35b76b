"""The work that gpu.py times. Each function sets its work up, and returns it as a function.

That function queues the work `REPEATS` times, and returns when the device has done it all.
"""

import numpy as np
from contestants import CLASSES, random_batch

REPEATS = 5
_WARM_UP_STEPS = 3


def train_by_recipe(cfg, recipe, device):
    """With the real loss and update, from bytes that are on the device already."""
    from darkloom.layers.architecture import Architecture
    from darkloom.training.box_objective import BoxObjective
    from darkloom.training.recipe import RecipeTrainer

    objective = BoxObjective(Architecture.read(cfg), [1] * CLASSES)
    trainer = RecipeTrainer(objective, 0, device, recipe=recipe)
    pictures, truth = random_batch(recipe.batch, *trainer.input_size)
    with trainer.network.lock:
        pictures = trainer.network.store.device.xp.asarray(pictures)
    return _repeated(lambda: trainer.step(pictures, truth, 0.5), _waiter(trainer.network))


def infer_in_darkloom(model, device):
    """The network alone: nothing is fed or read."""
    from darkloom import Network
    from darkloom.graph.request import PlanRequest

    network = Network.load(model.cfg, model.weights, device)
    with network.lock:
        plan = network.plan(
            PlanRequest(1, model.size, model.size, network.architecture.final_layers)
        )
        plan.feed("input", model.picture().transpose(0, 2, 3, 1))
    queue = _repeated(plan.run, _waiter(network))

    def infer():
        with network.lock:
            queue()

    return infer


def detect_in_darkloom(model, frame, device):
    from darkloom import Detector

    detector = Detector.load(model.cfg, model.weights, device=device)
    return _repeated(lambda: detector.detect(frame), lambda: None)


def train_in_pytorch(model, batch, device, how):
    """With a trivial loss, the cheapest update and no loss scaling, which can only flatter it."""
    import torch

    network = _twin(model.training_cfg, device)
    optimiser = torch.optim.SGD(network.parameters(), 1e-4, momentum=0.9, fused=True)
    pictures, _ = random_batch(batch, model.size, model.size)
    x = torch.from_numpy(pictures / np.float32(255)).permute(0, 3, 1, 2).to(device)
    forward = torch.compile(network) if "compile" in how else network

    def step():
        optimiser.zero_grad()
        with torch.autocast("cuda", torch.float16, enabled=x.is_cuda, cache_enabled=False):
            heads = forward(x)
        sum(head.float().square().mean() for head in heads).backward()
        optimiser.step()

    return _queued(step, x, how)


def infer_in_pytorch(model, device, how):
    import torch

    kind = torch.float32 if device == "cpu" else torch.float16
    network = _twin(model.cfg, device).eval().to(kind)
    x = torch.from_numpy(model.picture()).to(device, kind, memory_format=torch.channels_last)
    forward = torch.compile(network) if "compile" in how else network
    return _queued(torch.no_grad()(lambda: forward(x)), x, how)


def _twin(cfg, device):
    import torch
    from torch_twin import TorchTwin

    torch.backends.cudnn.benchmark = True
    return TorchTwin(cfg).to(device, memory_format=torch.channels_last)


def _queued(work, x, how):
    import torch

    if not x.is_cuda:
        return _repeated(work, lambda: None)
    torch.cuda.set_device(x.device)
    if "graph" in how:
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):  # PyTorch asks for this before a capture.
            for _ in range(_WARM_UP_STEPS):
                work()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()
        # `work` holds the tensors that the graph uses.
        return _repeated(lambda _kept=work: graph.replay(), torch.cuda.synchronize)
    return _repeated(work, torch.cuda.synchronize)


def _waiter(network):
    store = network.store
    return lambda: store.device.to_host(store.flat("values")[:1])


def _repeated(work, wait):
    def repeat():
        for _ in range(REPEATS):
            work()
        wait()

    return repeat
