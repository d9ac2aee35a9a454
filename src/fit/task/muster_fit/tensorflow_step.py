"""Plans the graph of one training step."""

import sys
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from . import planner, tensorflow_costs
from .planner import refuse
from .tensorflow_devices import Cpu, Gpu, devices_of
from .tensorflow_graph import SMALLEST_BUFFER, Outputs, StepGraph, breadth_first
from .tensorflow_rewrite import Rewrite
from .tensorflow_script import GRADIENT_MARK, feeds
from .tensorflow_shapes import FED, complete
from .tensorflow_sums import with_sums_in_pairs
from .tensorflow_updates import update_after_reading

HEADROOM_PERCENT = 5
LOOPS = {"Enter", "RefEnter", "While", "StatelessWhile"}


def planned(graph: Any, outputs: Outputs, fetched: set[str]) -> Any:
    if len({tf.DeviceSpec.from_string(node.device).job for node in graph.node} - {None}) > 1:
        refuse("--fit cannot plan a step that spans several tasks", "Use MultiWorkerMirroredStrategy.")
    if loop := next((node for node in graph.node if node.op in LOOPS), None):
        refuse(
            f"--fit cannot plan a step that holds a loop, as `{loop.name}` is part of",
            "Loop over the batches in Python, and give recurrent layers unroll=True.",
        )
    # TensorFlow puts such a feed in after Grappler, and a copy of the node would not see it.
    if fed := next(
        (node for node in graph.node if node.op not in FED and feeds.size_of(node.name) >= SMALLEST_BUFFER), None
    ):
        refuse(f"--fit cannot plan a step that is fed at `{fed.name}`", "Feed large tensors only to placeholders.")
    nodes = breadth_first(graph.node)
    complete(nodes, outputs)
    nodes = list(with_sums_in_pairs(nodes, outputs))
    update_after_reading(nodes, outputs)
    # One after the other, so that each plan keeps to the order of those before it.
    for device in devices_of([node for node in nodes if GRADIENT_MARK in node.attr]):
        step = StepGraph(breadth_first(nodes), outputs, fetched, device.place)
        _check_shapes(step)
        nodes = list(rewrite(step, device))
    for node in nodes:
        node.attr.pop(GRADIENT_MARK, None)
    return tf.compat.v1.GraphDef(node=nodes, versions=graph.versions, library=graph.library)


def request_for(step: StepGraph, device: Cpu | Gpu) -> planner.Request:
    machine = f"tensorflow {tf.__version__} on {device.name()}: {tensorflow_costs.fingerprint(step)}"
    resident = max(step.resident, device.allocated())
    return planner.Request(step.graph, machine, resident, resident, device.free(), HEADROOM_PERCENT, device.pooled)


def rewrite(step: StepGraph, device: Cpu | Gpu) -> Iterable[Any]:
    plan = planner.plan(request_for(step, device), lambda: tensorflow_costs.measure(step, device))
    return Rewrite(step, device, plan).nodes.values()


def _check_shapes(step: StepGraph) -> None:
    if any(GRADIENT_MARK in step.nodes[step.numbers[name]].attr for name in step.unknown):
        refuse(
            f"--fit cannot plan a step with a tensor of unknown size, such as that of `{step.unknown[0]}`",
            "Pass each batch to the step from Python, and mask tensors instead of cutting them by their values.",
        )
    if step.unknown:
        print(f"muster: fit: tensors of unknown size are not counted, such as `{step.unknown[0]}`", file=sys.stderr)
