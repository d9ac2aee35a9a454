"""Adds large tensors two at a time. A sum of many needs them all at once, and would set the smallest budget."""

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from .tensorflow_graph import SMALLEST_BUFFER, Outputs, bytes_of


def with_sums_in_pairs(nodes: list[Any], outputs: Outputs) -> Iterator[Any]:
    for node in nodes:
        if node.op == "AddN" and bytes_of(outputs[node.name][0]) >= SMALLEST_BUFFER:
            while (count := node.attr["N"].i) > 2:
                pair = tf.compat.v1.NodeDef()
                pair.CopyFrom(node)
                pair.name, pair.attr["N"].i = f"{node.name}/muster_pair_{count}", 2
                del pair.input[2:count]
                outputs[pair.name] = outputs[node.name]
                node.input[:] = [pair.name, *node.input[2:]]
                node.attr["N"].i -= 1
                yield pair
        yield node
