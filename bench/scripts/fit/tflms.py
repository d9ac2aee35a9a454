"""TFLMS 0.1 (arXiv 1807.02037) with our swap nodes. Our simulator stands in for tuning it by hand."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, NamedTuple

import tensorflow as tf
from muster_fit import planner, tensorflow_costs, tensorflow_step
from muster_fit.tensorflow_graph import StepGraph, data_inputs
from muster_fit.tensorflow_script import GRADIENT_MARK

NEVER_SWAPPED = {"Add", "Assign", "Const", "Identity", "Mul", "Placeholder", "Reshape", "Shape", "ShapeN", "VariableV2"}


class Settings(NamedTuple):
    share: float  # Of the tensors: `n_tensors`.
    lower_bound: int
    chain_rule: bool
    fuse: bool


class SwapIn(NamedTuple):
    buffer: int
    targets: list[int]
    trigger: int | None


TRIED = [Settings(*values) for values in product((1, 0.7), (1, 8, 32), (True, False), (True, False))]


def waves(start: Iterable[int], neighbours: Callable[[int], Iterable[int]]) -> Iterator[list[int]]:
    wave = sorted(start)
    seen = set(wave)
    while wave:
        yield wave
        wave = sorted({other for node in wave for other in neighbours(node)} - seen)
        seen.update(wave)


class Levels:
    """Nodes are numbered as in the step, where each comes after its inputs."""

    def __init__(self, step: StepGraph) -> None:
        self.step = step
        self.readers: dict[int, list[int]] = defaultdict(list)
        self.backward: set[int] = set()
        self.ancestors: list[int] = []  # By node, as bits.
        sources = [{step.numbers[name] for name, _ in data_inputs(node)} for node in step.nodes]
        for number in range(len(step.nodes)):
            self.ancestors.append(0)
            for source in sources[number]:
                self.readers[source].append(number)
                self.ancestors[number] |= self.ancestors[source] | 1 << source
        # Grappler merges twins from both passes, so a name alone does not tell them apart.
        (loss,) = (number for number, node in enumerate(step.nodes) if node.op.endswith("CrossEntropyWithLogits"))
        for number, node in enumerate(step.nodes):
            follows = GRADIENT_MARK in node.attr or "gradient_tape/" in node.name or sources[number] & self.backward
            if follows and not self.ancestors[loss] >> number & 1:
                self.backward.add(number)
        self.seeds = self._seeds()
        depths = dict.fromkeys(self.seeds, 0)
        for number, some in enumerate(sources):
            if known := [depths[source] for source in some if source in depths]:
                depths[number] = 1 + max(known)
        turn = max(depth for number, depth in depths.items() if number not in self.backward)
        self.levels = {node: depth for node, depth in depths.items() if node not in self.backward or depth > turn}
        self.backward_start = turn + 1
        self.by_level = defaultdict(list)
        for node, level in self.levels.items():
            self.by_level[level].append(node)

    def _seeds(self) -> list[int]:
        feeding = [node for node in self.readers if node not in self.backward and self.backward_readers(node)]
        reach = {node: sum(self.ancestors[other] >> node & 1 for other in feeding) for node in feeding}
        most = max(reach.values())
        return [node for node in feeding if reach[node] == most]

    def backward_readers(self, node: int) -> list[int]:
        return [reader for reader in self.readers.get(node, ()) if reader in self.backward]

    def forward_waves(self, start: Iterable[int]) -> Iterator[list[int]]:
        return waves(start, lambda node: set(self.readers.get(node, ())) - self.backward)

    def candidates(self) -> list[tuple[int, list[int]]]:
        """Each buffer to swap, with its targets."""
        found, step = [], self.step
        producers = [node for wave in self.forward_waves(self.seeds) for node in wave]
        for producer in producers:
            # A reader that has no level runs during the forward pass, so what it makes is swapped instead.
            early = [reader for reader in self.backward_readers(producer) if reader not in self.levels]
            producers += [reader for reader in early if reader not in producers]
            for buffer in step.graph.operations[producer].outputs:
                readers = [one for one in self.backward_readers(producer) if one in self.levels and one in self.readers]
                targets = [one for one in readers if step.origins[buffer] in data_inputs(step.nodes[one])]
                if targets and step.nodes[producer].op not in NEVER_SWAPPED and not step.graph.buffers[buffer].pinned:
                    found.append((buffer, targets))
        return found

    def trigger(self, producer: int, target: int, settings: Settings) -> int | None:
        made, needed = self.levels.get(producer, -1), self.levels[target]
        bound = 1 if needed - settings.lower_bound <= made else settings.lower_bound
        if settings.chain_rule and needed - bound >= self.backward_start and producer not in self.backward:
            later = (wave for depth, wave in enumerate(self.forward_waves([producer])) if depth >= bound)
            readers = (reader for wave in later for node in wave for reader in self.backward_readers(node))
            return next((reader for reader in readers if made < self.levels.get(reader, -1) < needed), None)
        before = (node for level in range(needed - bound - 1, made, -1) for node in self.by_level[level])
        return next((node for node in before if self.ancestors[target] >> node & 1), None)

    def swaps(self, candidates: list[tuple[int, list[int]]], settings: Settings) -> list[SwapIn]:
        found = []
        for buffer, targets in candidates[: round(settings.share * len(candidates))]:
            producer = self.step.numbers[self.step.origins[buffer][0]]
            for group in [targets] if settings.fuse else [[target] for target in targets]:
                first = min(group, key=self.levels.__getitem__)
                found.append(SwapIn(buffer, group, self.trigger(producer, first, settings)))
        return found


def as_actions(step: StepGraph, swaps: list[SwapIn]) -> planner.Actions:
    """What TensorFlow would do, if it ran the nodes in turn."""
    operations = step.graph.operations
    spans = defaultdict(list)  # By buffer: from after which node until which it is in memory.
    moved = {(swap.buffer, target) for swap in swaps for target in swap.targets}
    for number, operation in enumerate(operations):
        for buffer in operation.outputs:
            spans[buffer].append([number, number])
        for buffer in operation.inputs:
            if (buffer, number) not in moved:
                spans[buffer][0][1] = number
    for buffer, targets, trigger in swaps:
        spans[buffer].append([max(spans[buffer][0][0], min(trigger or 0, min(targets) - 1)), max(targets)])
    after = defaultdict(list)
    for buffer, ((made, end), *returns) in spans.items():
        if returns:
            after[made].append((planner.SWAP_OUT, buffer))
        for start, last in sorted(returns):
            if start > end:
                after[end].append((planner.DROP, buffer))
                after[start].append((planner.SWAP_IN, buffer))
            end = max(end, last)
        if not step.graph.buffers[buffer].result:
            after[end].append((planner.DROP, buffer))
    return [action for number in range(len(operations)) for action in [(planner.RUN, number), *sorted(after[number])]]


def with_swaps(step: StepGraph, device: Any, swaps: list[SwapIn]) -> list[Any]:
    outs = device.swaps_out({swap.buffer: step.graph.buffers[swap.buffer].size for swap in swaps})
    for buffer, out in outs.items():
        name, index = step.origins[buffer]
        out.name, out.device = f"{name}/out_{index}", step.nodes[step.numbers[name]].device
        out.input.append(f"{name}:{index}")
        out.attr["T"].type = step.outputs[name][index].dtype
    ins: list[Any] = []
    for buffer, targets, trigger in swaps:
        node = tf.compat.v1.NodeDef()
        node.CopyFrom(outs[buffer])
        node.name, node.op, node.attr["_copy"].i = f"{node.name}/in_{len(ins)}", device.swap_in, len(ins)
        node.input[:] = [outs[buffer].name, *([] if trigger is None else [f"^{step.nodes[trigger].name}"])]
        ins.append(node)
        for target in (step.nodes[number] for number in targets):
            for place, tensor in enumerate(data_inputs(target)):
                if tensor == step.origins[buffer]:
                    target.input[place] = node.name
    return [*step.nodes, *outs.values(), *ins]


def install(goal: int) -> None:
    """Takes the planner's place, with the fastest settings that reach `goal`, or else the leanest."""

    def rewrite(step: StepGraph, device: Any) -> list[Any]:
        request, levels = tensorflow_step.request_for(step, device), Levels(step)
        candidates = levels.candidates()

        def cost(swaps: list[SwapIn]) -> tuple[int, float]:
            request.proposal = as_actions(step, swaps)
            forecast = planner.plan(request, lambda: tensorflow_costs.measure(step, device))
            return max(goal, forecast.peak), forecast.seconds

        return with_swaps(step, device, min((levels.swaps(candidates, settings) for settings in TRIED), key=cost))

    tensorflow_step.rewrite = rewrite
