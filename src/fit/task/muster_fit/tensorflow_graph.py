"""Describes a GraphDef to the planner."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from .planner import Graph, Operation

# Smaller tensors count as resident. The nodes that touch no larger one then run whenever TensorFlow likes.
SMALLEST_BUFFER = 8 << 10
BLOCK = 256  # The allocator rounds up to this.

# Their first output lies in their first input's memory.
VIEWS = {"Bitcast", "EnsureShape", "ExpandDims", "Identity", "PreventGradient", "Reshape", "Squeeze", "StopGradient"}
SWITCHES = {"Switch", "RefSwitch", "_SwitchN"}
MERGES = {"Merge", "RefMerge"}
MEETINGS = ("Collective", "Nccl", "_Nccl")  # These wait for other devices.
VARIABLES = {"ReadVariableOp", "_ReadVariablesOp", "VariableV2"}
INPUTS = {"_Arg", "Const", "Placeholder", "PlaceholderWithDefault"}

REFERENCE = 100  # Types above this refer to a variable of the old kind.
ON_THE_HOST = tf.int32.as_datatype_enum  # A GPU's kernels mostly keep these there, and its copies would refuse them.

Tensor = tuple[str, int]
Outputs = dict[str, list[Any]]  # By node: the type and the shape of each.


def data_inputs(node: Any) -> list[Tensor]:
    parts = (name.partition(":") for name in node.input if not name.startswith("^"))
    return [(source, int(index or 0)) for source, _, index in parts]


def sources_of(node: Any) -> list[str]:
    return list(dict.fromkeys(name.lstrip("^").partition(":")[0] for name in node.input))


def calls_function(node: Any) -> bool:
    named = any(value.HasField("func") or value.list.func for value in node.attr.values())
    return named or op_def_registry.get(node.op) is None


def is_pure(node: Any) -> bool:
    return not calls_function(node) and not op_def_registry.get(node.op).is_stateful


def shape_of(output: Any) -> list[int] | None:
    sizes = [dimension.size for dimension in output.shape.dim]
    return None if output.shape.unknown_rank or min(sizes, default=0) < 0 else sizes


def is_unknown_size(output: Any) -> bool:
    return shape_of(output) is None and output.dtype != 0 and bool(tf.as_dtype(output.dtype).is_floating)


def bytes_of(output: Any) -> int:
    """Zero if the shape is unknown, or the elements are not plain numbers."""
    shape = shape_of(output)
    if shape is None or output.dtype == 0:
        return 0
    kind = tf.as_dtype(output.dtype).base_dtype
    return 0 if kind in (tf.string, tf.resource, tf.variant) else int(kind.size) * math.prod(shape)


def breadth_first(nodes: Iterable[Any]) -> list[Any]:
    """Close to the order in which TensorFlow would run them."""
    waiting = {}
    followers = defaultdict(list)
    ordered = []
    # By name, since the graph's own order differs from run to run and would defeat the plan cache.
    for node in sorted(nodes, key=lambda node: str(node.name)):
        waiting[node.name] = len(sources_of(node))
        for source in sources_of(node):
            followers[source].append(node)
        if not node.input:
            ordered.append(node)
    for node in ordered:
        for follower in followers[node.name]:
            waiting[follower.name] -= 1
            if waiting[follower.name] == 0:
                ordered.append(follower)
    return ordered


class StepGraph:
    """Each node is an operation. A view reads its buffer, and makes none. Only `place` counts, if it is given."""

    def __init__(self, nodes: list[Any], outputs: Outputs, fetched: set[str], place: str) -> None:
        self.nodes, self.outputs, self.place = nodes, outputs, place
        self.numbers = {node.name: number for number, node in enumerate(self.nodes)}
        self.graph = Graph()
        self.buffers: dict[Tensor, int] = {}  # Where each tensor lies, if in a buffer.
        self.origins: list[Tensor] = []  # By buffer.
        self.unknown: list[str] = []  # Nodes with an output of unknown size.
        # No edge may lead from a branch, which may not be taken, nor from what waits for other workers.
        self.unordered: set[str] = set()
        self._depths: dict[str, int] = {}
        self._collective: set[str] = set()
        self._fleeting: set[str] = set()
        self._resident: dict[Tensor, int] = {}
        for node in self.nodes:
            self._add(node, node.name in fetched)
        self.resident = sum(self._resident.values())

    def is_ordered(self, number: int) -> bool:
        operation = self.graph.operations[number]
        return bool(operation.inputs or operation.outputs) and operation.name not in self.unordered

    def is_view(self, node: Any) -> bool:
        if node.op != "Sum":
            return node.op in VIEWS
        # Gradients hold many of these while the batch is unknown: sums over no axis.
        source, index = data_inputs(node)[0]
        return 0 < bytes_of(self.outputs[node.name][0]) == bytes_of(self.outputs[source][index])

    def _is_here(self, node: Any) -> bool:
        return self.place in ("", node.device)

    def _note_control_flow(self, node: Any) -> None:
        sources = sources_of(node)
        depth = max((self._depths[source] for source in sources), default=0)
        self._depths[node.name] = depth + (node.op in SWITCHES) - (node.op in MERGES)
        if node.op.startswith(MEETINGS) or not self._collective.isdisjoint(sources):
            self._collective.add(node.name)
        if depth > 0 or node.op in SWITCHES or node.name in self._collective or not self._is_here(node):
            self.unordered.add(node.name)

    def _add(self, node: Any, is_fetched: bool) -> None:
        self._note_control_flow(node)
        inputs = data_inputs(node)
        operation = Operation(node.name, sorted({self.buffers[one] for one in inputs if one in self.buffers}))
        operation.after = [self.numbers[source] for source in sources_of(node)]
        # A variable of the old kind is updated in place, so a later read would see the new value.
        reads_fleeting = any(source in self._fleeting for source, _ in inputs)
        gives_variable = any(output.dtype > REFERENCE for output in self.outputs[node.name])
        # Nor can what passes several tensors through be made again from its first.
        if gives_variable or node.op in MERGES or node.op == "IdentityN" or (reads_fleeting and self.is_view(node)):
            self._fleeting.add(node.name)
        operation.repeatable = is_pure(node) and not reads_fleeting and node.name not in self.unordered
        if self._is_here(node):
            for index, output in enumerate(self.outputs[node.name]):
                self._place(node, index, output, inputs, operation)
            # TensorFlow copies these here as soon as they are made.
            for source, index in inputs:
                if not self._is_here(self.nodes[self.numbers[source]]):
                    self._resident[source, index] = bytes_of(self.outputs[source][index])
        if is_fetched or node.name in self.unordered or node.op == "IdentityN":
            for buffer in operation.inputs + operation.outputs:
                self.graph.buffers[buffer].pinned = True
        if is_fetched:
            for buffer in operation.inputs if self.is_view(node) or node.op == "_Retval" else operation.outputs:
                self.graph.buffers[buffer].result = True
        self.graph.operations.append(operation)

    def _place(self, node: Any, index: int, output: Any, inputs: list[Tensor], operation: Operation) -> None:
        tensor, size = (node.name, index), bytes_of(output)
        if self.is_view(node) or node.op in SWITCHES or node.op in MERGES or node.op == "IdentityN":
            source = inputs[index if node.op == "IdentityN" else 0]
            if source in self.buffers and not (node.op in MERGES and index > 0):
                self.buffers[tensor] = self.buffers[source]
        elif node.op in VARIABLES:
            self._resident[inputs[index] if inputs else tensor] = size
        elif output.dtype > REFERENCE:
            self._resident[tensor] = 0 if inputs else size
        elif node.op in INPUTS or size < SMALLEST_BUFFER or (self.place and output.dtype == ON_THE_HOST):
            self._resident[tensor] = size
            if is_unknown_size(output):
                self.unknown.append(node.name)
        else:
            self.buffers[tensor] = self.graph.add_buffer(size + -size % BLOCK)
            self.origins.append(tensor)
            operation.outputs.append(self.buffers[tensor])
