"""For each node of a step, a function that gives its value in a run. Walking the graph each time is far slower."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves, tree_map_only

from .torch_graph import StepGraph

Reader = Callable[[Any], Any]  # Takes a Run.


class Readers:
    def __init__(self, step: StepGraph) -> None:
        self.step = step
        self.calls = {node: self._call(node) for node in step.made}

    def of(self, value: Any) -> Reader:
        if isinstance(value, fx.Node):
            return self._node(self.step.saved_as.get(value, value))
        if not _holds_nodes(value):
            return lambda _: value
        parts = [self.of(part) for part in value]
        return lambda run: [part(run) for part in parts]

    def _node(self, node: fx.Node) -> Reader:
        traced = node.meta.get("val")
        if node.op == "placeholder":
            return lambda run: run.given[node]
        if node.op == "get_attr":
            return lambda _: operator.attrgetter(node.target)(node.graph.owning_module)
        is_part = node.target is operator.getitem and node.args[0] in self.step.made
        if node not in self.step.made and not is_part:
            return self._call(node)
        # Only its own buffers: a part's siblings may be gone.
        buffers = self.step.buffers[node]
        if isinstance(traced, torch.Tensor):
            return operator.methodcaller("tensor", buffers[0])

        def gather(run: Any) -> Any:
            tensors = map(run.tensor, buffers)
            return tree_map_only(torch.Tensor, lambda _: next(tensors), traced)

        return gather

    def _call(self, node: fx.Node) -> Reader:
        target, fixed, named = node.target, list(node.args), dict(node.kwargs)
        by_place = [(place, self.of(value)) for place, value in enumerate(fixed) if _holds_nodes(value)]
        by_name = [(name, self.of(value)) for name, value in named.items() if _holds_nodes(value)]

        def call(run: Any) -> Any:
            arguments, options = fixed.copy(), named.copy()
            for place, read in by_place:
                arguments[place] = read(run)
            for name, read in by_name:
                options[name] = read(run)
            return target(*arguments, **options)

        return call


def _holds_nodes(value: Any) -> bool:
    return any(isinstance(leaf, fx.Node) for leaf in tree_leaves(value))
