"""Measures each kind of node in a step by running it alone."""

import hashlib
from typing import Any

import numpy as np
import tensorflow as tf

from .planner import LONG_SECONDS, TRIALS, Measurements, refuse_too_large
from .tensorflow_devices import Cpu, Gpu
from .tensorflow_graph import StepGraph, data_inputs, is_pure, shape_of
from .tensorflow_script import plain_session

v1 = tf.compat.v1


def fingerprint(step: StepGraph) -> str:
    """Tells apart steps whose sizes agree, but whose costs may not."""
    digest = hashlib.sha256()
    for number, node in enumerate(step.nodes):
        if _can_run_alone(step, number):
            digest.update(_alone(step, node).SerializeToString(deterministic=True))
    return digest.hexdigest()


def measure(step: StepGraph, device: Cpu | Gpu) -> Measurements:
    found: dict[bytes, tuple[float, int] | None] = {b"": None}
    measured = Measurements([], [], *device.measure_link(step.graph))
    for number, (node, operation) in enumerate(zip(step.nodes, step.graph.operations, strict=True)):
        graph = _alone(step, node) if _can_run_alone(step, number) else v1.GraphDef()
        kind = graph.SerializeToString(deterministic=True)
        if kind not in found:
            found[kind] = _try(node.name, graph, device)
        read, made = (
            sum(step.graph.buffers[one].size for one in some) for some in (operation.inputs, operation.outputs)
        )
        # A node that cannot run alone, such as an update or a random draw, is taken to stream its tensors.
        seconds, peak = found[kind] or (0 if step.is_view(node) else (read + made) / device.bytes_a_second, 0)
        measured.seconds.append(seconds)
        measured.scratch.append(max(0, peak - made))
    return measured


def _can_run_alone(step: StepGraph, number: int) -> bool:
    node = step.nodes[number]
    if not step.is_ordered(number) or step.is_view(node) or not step.outputs[node.name] or not is_pure(node):
        return False
    return all(shape_of(step.outputs[source][index]) is not None for source, index in data_inputs(node))


def _alone(step: StepGraph, node: Any) -> Any:
    """The node with its constants, which may be axes or shapes, and placeholders for its other inputs."""
    graph = v1.GraphDef()
    for source, index in data_inputs(node):
        maker, output = step.nodes[step.numbers[source]], step.outputs[source][index]
        is_known = maker.op == "Const" or output.HasField("value")
        stand_in = graph.node.add(name=f"input{len(graph.node)}", op="Const" if is_known else "Placeholder")
        stand_in.attr["dtype"].type = tf.as_dtype(output.dtype).base_dtype.as_datatype_enum
        if is_known:
            stand_in.attr["value"].tensor.CopyFrom(maker.attr["value"].tensor if maker.op == "Const" else output.value)
        else:
            stand_in.attr["shape"].shape.CopyFrom(output.shape)
    copy = graph.node.add(name="node", op=node.op, input=[one.name for one in graph.node])
    for name, value in node.attr.items():
        if name == "_kernel" or not name.startswith("_"):
            copy.attr[name].CopyFrom(value)
    return graph


def _with_inputs(alone: Any) -> Any:
    """Fills the placeholders on the device, and holds them past the node, which could otherwise reuse one."""
    graph = v1.GraphDef(node=[node for node in alone.node if node.op != "Placeholder"])
    inputs, end = graph.node.add(name="inputs", op="NoOp"), graph.node.add(name="end", op="NoOp", input=["^node"])
    for node in (node for node in alone.node if node.op == "Placeholder"):
        name, kind = node.name, tf.as_dtype(node.attr["dtype"].type)
        shape = np.array([dimension.size for dimension in node.attr["shape"].shape.dim], np.int32)
        # Zero is a valid index, and a half a valid probability.
        for part, value in {"shape": shape, "value": np.array(0.5 * kind.is_floating, kind.as_numpy_dtype)}.items():
            constant = graph.node.add(name=f"{name}/{part}", op="Const")
            constant.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
            constant.attr["dtype"].type = constant.attr["value"].tensor.dtype
        of_kind = {"T": node.attr["dtype"]}
        graph.node.add(name=name, op="Fill", input=[f"{name}/shape", f"{name}/value"], attr=of_kind)
        graph.node.add(name=f"{name}/held", op="Rank", input=[name, "^node"], attr=of_kind)
        inputs.input.append(f"^{name}")
        end.input.append(f"^{name}/held")
    return graph


def _try(name: str, alone: Any, device: Cpu | Gpu) -> tuple[float, int] | None:
    """The seconds that it takes, and the most that it allocates."""
    try:
        with tf.Graph().as_default(), tf.device(device.local_place), plain_session() as session:
            tf.graph_util.import_graph_def(_with_inputs(alone), name="")
            if isinstance(device, Gpu):
                session.run("end")  # The first run tries out algorithms, each with its scratch space.
            trials: list[float] = []
            while len(trials) < TRIALS and sum(trials) < LONG_SECONDS:
                trace = v1.RunMetadata()
                session.run("end", options=v1.RunOptions(trace_level=v1.RunOptions.SOFTWARE_TRACE), run_metadata=trace)
                runs = [run for one in trace.step_stats.dev_stats for run in one.node_stats if run.node_name == "node"]
                trials.append(device.seconds(session, runs))
            return min(trials), sum(use.peak_bytes for run in runs for use in run.memory)
    except tf.errors.ResourceExhaustedError:
        refuse_too_large(name)
    except (tf.errors.OpError, ValueError, TypeError):
        # It needs real values, as a division of integers does.
        return None
