"""Describes a traced forward and backward pass to the planner."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from .planner import Graph, Operation, refuse

# The loss is outside the graph. Cross-entropy, the usual worst, holds two more tensors as large as its input.
LOSS_COPIES = 2


def tensors_of(value: object) -> list[Any]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def has_effects(node: fx.Node) -> bool:
    """Whether it does anything besides making its outputs, or might. It then never runs just to be measured."""
    target = node.target
    is_built_in = isinstance(target, torch._ops.OpOverload) and target.namespace in ("aten", "prims")
    return not is_built_in or "assert" in str(target)


def is_random(node: fx.Node) -> bool:
    target: Any = node.target
    if torch.Tag.nondeterministic_seeded not in target.tags:
        return False
    given = dict(zip((argument.name for argument in target._schema.arguments), node.args, strict=False)) | node.kwargs
    # Attention is tagged for its dropout, which is mostly off.
    return "_scaled_dot_product" not in target.name() or bool(given.get("dropout_p"))


class StepGraph:
    """A node that allocates is an operation. One that only gives a view is not, and is run again by each reader."""

    def __init__(
        self,
        forward: fx.Graph,
        backward: fx.Graph,
        outputs: int,
        device: torch.device,
        allocation: Callable[[int], int],
    ) -> None:
        self.device, self.allocation = device, allocation
        self.graph = Graph()
        self.nodes: list[fx.Node | None] = []  # By operation. None is the script's own work.
        self.made: dict[fx.Node, list[int]] = {}  # For each tensor that an operation gives, its new buffer.
        self.buffers: dict[fx.Node, list[int | None]] = {}  # For each tensor that any node gives, where it lies.
        self.last_in_sequence: list[int] = []

        self.inputs = list(forward.find_nodes(op="placeholder"))
        returned = list(forward.output_node().args[0])
        self.outputs, self.saved = returned[:outputs], returned[outputs:]
        given = list(backward.find_nodes(op="placeholder"))
        self.saved_as = dict(zip(given, self.saved, strict=False))
        self.tangents = given[len(self.saved) :]
        if any(not isinstance(node.meta.get("val"), torch.Tensor) for node in self.saved):
            refuse("--fit cannot plan a step whose shapes depend on the data", "Use a mask of a fixed size instead.")
        self.gradients = list(backward.output_node().args[0])

        self._add_all(forward, [])
        self.turn = self._add_loss()
        self._add_all(backward, [self.turn])
        for buffer in self._read(self.gradients):
            self.graph.buffers[buffer].result = True
        # Autograd holds these until the backward pass returns, and the script may.
        for buffer in self._read([*self.outputs, *self.tangents]):
            self.graph.buffers[buffer].pinned = self.graph.buffers[buffer].result = True
        # The script may also change an output in place, so nothing is made again from one.
        shown = set(self._read(self.outputs))
        for operation in self.graph.operations:
            operation.repeatable &= shown.isdisjoint(operation.inputs)
        self.saved_outputs = sorted(shown.intersection(self._read(self.saved)))

    def output_bytes(self) -> int:
        return sum(self.graph.buffers[buffer].size for buffer in self._read(self.outputs))

    def gradient_buffers(self) -> list[int]:
        return self._read(self.gradients)

    def _read(self, values: list[Any]) -> list[int]:
        nodes = (self.saved_as.get(value, value) for value in values if isinstance(value, fx.Node))
        return sorted({buffer for node in nodes for buffer in self.buffers.get(node, ()) if buffer is not None})

    def _allocate(self, tensor: torch.Tensor) -> int:
        size = tensor.untyped_storage().nbytes()
        if not isinstance(size, int):
            refuse("--fit cannot plan a tensor whose size depends on the data", "Use a mask of a fixed size instead.")
        return self.graph.add_buffer(self.allocation(size) if tensor.device == self.device else 0)

    def _add_loss(self) -> int:
        for node in self.tangents:
            self.buffers[node] = [self._allocate(tensor) for tensor in tensors_of(node.meta.get("val"))]
        tangents = self._read(self.tangents)
        scratch = LOSS_COPIES * sum(self.graph.buffers[buffer].size for buffer in tangents)
        after = list(range(len(self.nodes)))
        self.graph.operations.append(Operation("the loss", self._read(self.outputs), tangents, after, scratch))
        self.nodes.append(None)
        return len(self.nodes) - 1

    def _add_all(self, graph: fx.Graph, after: list[int]) -> None:
        for node in graph.nodes:
            if node.op != "call_function":
                continue
            if node.target is operator.getitem:
                self.buffers[node] = self._part(*node.args)
            else:
                self._add(node, after)

    def _part(self, whole: Any, index: Any) -> list[int | None]:
        parts = whole.meta["val"]
        start = len(tensors_of(parts[:index]))
        return self.buffers[whole][start : start + len(tensors_of(parts[index]))]

    def _add(self, node: fx.Node, after: list[int]) -> None:
        if not isinstance(node.target, torch._ops.OpOverload) or node.target._schema.is_mutable:
            refuse(f"--fit cannot plan `{node.target}`", "Remove it from the model, with any checkpointing by hand.")
        tensors = tensors_of(node.meta.get("val"))
        if node.target.is_view or node.target is torch.ops.aten._unsafe_view.default:
            source = self._read([node.args[0]])
            self.buffers[node] = [source[0] if source else None] * len(tensors)
            return
        self.made[node] = [self._allocate(tensor) for tensor in tensors]
        self.buffers[node] = [*self.made[node]]
        shapes = ", ".join("x".join(map(str, tensor.shape)) for tensor in tensors if tensor.numel() > 1)
        operation = Operation(f"{node.target.name()} [{shapes}]", self._read(node.all_input_nodes), self._read([node]))
        operation.repeatable = not has_effects(node) and not is_random(node)
        operation.after = after
        if not operation.repeatable:
            # Random numbers are drawn in the script's order.
            operation.after, self.last_in_sequence = after + self.last_in_sequence, [len(self.nodes)]
        self.graph.operations.append(operation)
        self.nodes.append(node)
