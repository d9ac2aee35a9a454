"""Keeps variables where they are. One that is updated while its value is in use moves, and cuts up the free memory."""

from collections import defaultdict
from typing import Any

import tensorflow as tf

from .tensorflow_graph import SWITCHES, VIEWS, Outputs, Tensor, data_inputs, sources_of

UPDATES = ("AssignAddVariableOp", "AssignSubVariableOp", "ResourceApply")


def update_after_reading(nodes: list[Any], outputs: Outputs) -> None:
    """`nodes` come after their inputs."""
    variables: dict[Tensor, Tensor] = {}  # For a value and its views, the handle.
    readers = defaultdict(list)
    updates = []
    late: set[str] = set()  # An edge from these could close a cycle, or come from a branch that is not taken.
    for node in nodes:
        inputs = data_inputs(node)
        is_update = node.op.startswith(UPDATES) and any(_is_float(outputs, tensor) for tensor in inputs)
        if is_update:
            updates.append(node)
        if is_update or node.op in SWITCHES or not late.isdisjoint(sources_of(node)):
            late.add(node.name)
        elif node.op == "ReadVariableOp":
            variables[node.name, 0] = inputs[0]
        elif node.op in VIEWS and inputs[0] in variables:
            variables[node.name, 0] = variables[inputs[0]]
        elif node.op != "_Retval":
            for handle in {variables[tensor] for tensor in inputs if tensor in variables}:
                readers[handle].append(f"^{node.name}")
    for node in updates:
        edges = dict.fromkeys(edge for tensor in data_inputs(node) for edge in readers[tensor])
        node.input.extend([edge for edge in edges if edge not in node.input])


def _is_float(outputs: Outputs, tensor: Tensor) -> bool:
    """Counters and seeds are left alone, since the forward pass may wait for them."""
    return bool(tf.as_dtype(outputs[tensor[0]][tensor[1]].dtype).is_floating)
