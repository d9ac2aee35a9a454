"""Finds the sizes that a graph leaves open, such as its batch's. They never go into the graph, which serves all."""

from typing import Any

import tensorflow as tf
from tensorflow.python.framework.tensor_util import try_evaluate_constant

from .tensorflow_graph import Outputs, calls_function, data_inputs, is_unknown_size, shape_of
from .tensorflow_script import TRACED_SHAPES, batch_sizes, feeds

v1 = tf.compat.v1

FED = {"_Arg", "Placeholder", "PlaceholderWithDefault"}
BATCHES = {"IteratorGetNext", "IteratorGetNextSync", "OptionalGetValue"}
HANDLES = {tf.resource.as_datatype_enum, tf.variant.as_datatype_enum}
MOST_AXES = 8


def complete(nodes: list[Any], outputs: Outputs) -> None:
    """`nodes` come after their inputs."""
    if not any(is_unknown_size(output) for node in nodes for output in outputs[node.name]):
        return
    _bind_inputs(nodes, outputs)
    outline = _outline(nodes, outputs)
    # Importing infers each shape, and computes the small tensors that it depends on.
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(outline, name="")
    for operation in graph.get_operations():
        for tensor, output in zip(operation.outputs, outputs.get(operation.name, ()), strict=False):
            if not tensor.shape.is_fully_defined():
                continue
            output.shape.CopyFrom(tensor.shape.as_proto())
            # Measuring needs those that are shapes or axes.
            is_shape = tensor.dtype.is_integer and tensor.shape.num_elements() <= MOST_AXES
            if is_shape and (value := try_evaluate_constant(tensor)) is not None:
                output.value.CopyFrom(tf.make_tensor_proto(value))


def _bind_inputs(nodes: list[Any], outputs: Outputs) -> None:
    # Grappler gives equal sizes that it does not know the same number below -1.
    symbols: dict[int, int] = {}
    for node in nodes:
        if TRACED_SHAPES in node.attr and calls_function(node):
            for output, traced in zip(outputs[node.name], node.attr[TRACED_SHAPES].list.shape, strict=True):
                output.shape.CopyFrom(traced)
        for output in outputs[node.name]:
            if shape_of(output) is not None:
                continue
            sizes = [dimension.size for dimension in output.shape.dim]
            real = _real_shape(node, sizes) or [symbols.get(size, size) for size in sizes]
            if real and (output.shape.unknown_rank or len(real) == len(sizes)):
                symbols |= {size: bound for size, bound in zip(sizes, real, strict=False) if size < -1}
                output.shape.CopyFrom(tf.TensorShape([size if size >= 0 else None for size in real]).as_proto())


def _real_shape(node: Any, sizes: list[int]) -> tuple[int, ...] | None:
    if node.op in FED:
        return feeds.shape_to_plan_for(node.attr["index"].i if node.op == "_Arg" else node.name)
    if node.op in BATCHES and sizes and sizes[0] < 0 and any(batch_sizes):
        return max(batch_sizes), *sizes[1:]
    return None


def _outline(nodes: list[Any], outputs: Outputs) -> Any:
    """The data flow alone, with placeholders for what comes from outside it."""
    outline = v1.GraphDef(versions=tf.Graph().graph_def_versions)
    names = {}
    for node in nodes:
        inputs, made = data_inputs(node), outputs[node.name]
        kinds = {output.dtype for output in (*made, *(outputs[source][index] for source, index in inputs))}
        if node.op in FED or kinds & HANDLES or calls_function(node):
            for index, output in enumerate(made):
                names[node.name, index] = f"muster/outside_{len(outline.node)}"
                stand_in = outline.node.add(name=names[node.name, index], op="Placeholder")
                stand_in.attr["dtype"].type = output.dtype
                stand_in.attr["shape"].shape.CopyFrom(output.shape)
        elif made:
            copy = outline.node.add(name=node.name, op=node.op, input=[names[tensor] for tensor in inputs])
            names |= {(node.name, index): f"{node.name}:{index}" for index in range(len(made))}
            for name, value in node.attr.items():
                if not name.startswith("_"):
                    copy.attr[name].CopyFrom(value)
    return outline
