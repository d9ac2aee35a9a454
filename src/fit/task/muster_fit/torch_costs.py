"""Measures each kind of operation in a step by running it alone, and what its optimizers will allocate."""

import copy
import hashlib
import time
from collections.abc import Iterable
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_map_only

from .planner import LONG_SECONDS, TRIALS, Measurements, refuse_too_large
from .torch_devices import Cpu, Gpu
from .torch_graph import StepGraph, has_effects, tensors_of

PROBE_SIDE = 64


def storage_bytes(tensors: Iterable[Any]) -> int:
    storages = (tensor.untyped_storage() for tensor in tensors if tensor.layout == torch.strided)
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


def measure(step: StepGraph, device: Cpu | Gpu) -> Measurements:
    found: dict[str, tuple[float, int]] = {"": (0, 0)}
    costs = []
    with torch.random.fork_rng([step.device] if step.device.type == "cuda" else []):
        for node, operation in zip(step.nodes, step.graph.operations, strict=True):
            kind = "" if node is None or has_effects(node) else _kind_of(node)
            if node is not None and kind not in found:
                found[kind] = _try(node, device)
            seconds, peak = found[kind]
            costs.append((seconds, max(0, peak - sum(step.graph.buffers[made].size for made in operation.outputs))))
    return Measurements([cost[0] for cost in costs], [cost[1] for cost in costs], *device.measure_link(step.graph))


def fingerprint(step: StepGraph) -> str:
    """Tells apart steps whose sizes agree, but whose costs may not."""
    return hashlib.sha256("".join(_kind_of(node) for node in step.nodes if node).encode()).hexdigest()


def _kind_of(node: fx.Node) -> str:
    def layout(tensor: torch.Tensor) -> object:
        return tensor.shape, tensor.stride(), tensor.dtype, tensor.device

    return repr((node.target, tree_map_only(torch.Tensor, layout, _fake_arguments(node))))


def _fake_arguments(node: fx.Node) -> Any:
    arguments, options = fx.map_arg((node.args, node.kwargs), lambda source: source.meta.get("val"))
    return tuple(arguments), dict(options)


def _stand_in(fake: torch.Tensor) -> torch.Tensor:
    """Zero is a valid index, and a half a valid probability."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(fake.shape, fake.stride(), strict=True))
    value = 0.5 if fake.is_floating_point() else 0
    return torch.full([max(span, 0)], value, dtype=fake.dtype, device=fake.device).as_strided(fake.shape, fake.stride())


def _try(node: fx.Node, device: Cpu | Gpu) -> tuple[float, int]:
    """The seconds that it takes, and the most that it allocates."""
    try:
        arguments, options = tree_map_only(torch.Tensor, _stand_in, _fake_arguments(node))

        def work() -> None:
            node.target(*arguments, **options)

        if isinstance(device, Gpu):
            work()  # The first run may try out algorithms, each with its scratch space.
        started = time.perf_counter()
        peak = device.peak(work)
        trials = [time.perf_counter() - started] if isinstance(device, Cpu) else []
        while len(trials) < TRIALS and sum(trials) < LONG_SECONDS:
            trials.append(device.seconds(work))
        return min(trials), peak
    except torch.cuda.OutOfMemoryError:
        refuse_too_large(str(node.target))
    except (RuntimeError, IndexError):
        # It needs real values, as a division of integers does.
        return 0, 0


def optimizer_needs(optimizer: torch.optim.Optimizer, device: Cpu | Gpu) -> tuple[int, int]:
    """The bytes of state that it will keep, and those that a step takes besides, from a trial on small weights."""
    state = passing = 0
    for group in optimizer.param_groups:
        weights = [weight for weight in group["params"] if weight.requires_grad]
        if not weights:
            continue
        total, largest = storage_bytes(weights), max(weight.nbytes for weight in weights)
        # Like an optimizer that has been unpickled: no hooks, no scheduler, and here no state.
        trial = object.__new__(type(optimizer))
        probes = [weights[0].new_ones(PROBE_SIDE, PROBE_SIDE).requires_grad_() for _ in range(2)]
        for probe in probes:
            probe.grad = torch.ones_like(probe)
        settings = copy.deepcopy({name: value for name, value in group.items() if name != "params"})
        try:
            torch.optim.Optimizer.__init__(trial, [settings | {"params": probes}], dict(optimizer.defaults))
            trial.step()
            copies = device.peak(trial.step) // probes[0].nbytes
            state += total * (storage_bytes(tensors_of(list(trial.state.values()))) // storage_bytes(probes))
        except Exception:
            # It needs a closure, or attributes of its own. Take it to be like Adam.
            state, copies = state + 2 * total, 2
        # By default a GPU updates all the weights at once, and a CPU one at a time.
        at_once = group.get("foreach") or (isinstance(device, Gpu) and group.get("foreach") is None)
        passing = max(passing, copies * (-(-total // len(probes)) if at_once else largest))
    return state, passing
