"""Writes a plan into a GraphDef. Only control edges hold TensorFlow to an order."""

from typing import Any

import tensorflow as tf

from .planner import DROP, RUN, SWAP_OUT, Plan
from .tensorflow_devices import Cpu, Gpu
from .tensorflow_graph import StepGraph, Tensor, data_inputs

v1 = tf.compat.v1


class Rewrite:
    def __init__(self, step: StepGraph, device: Cpu | Gpu, plan: Plan) -> None:
        self.step, self.device = step, device
        self.nodes: dict[str, Any] = {}
        self.present: dict[int, dict[Tensor, str]] = {}  # By buffer: its tensor and views, as they are now named.
        self.swaps = device.swaps_out(
            {subject: step.graph.buffers[subject].size for kind, subject in plan.actions if kind == SWAP_OUT}
        )
        self.leaving: set[int] = set()
        self.ends: list[Any] = []  # By action: the node with which it is over, if any.
        self.passed = 0  # How many actions the latest gate waits for.
        self.gate: list[str] = []
        perform = {RUN: self._run, SWAP_OUT: self._swap_out, DROP: self._drop}
        for (kind, subject), awaited in zip(plan.actions, plan.gates, strict=True):
            self.awaited = awaited
            self.ends.append(perform.get(kind, self._swap_in)(subject))

    def _add(self, name: str, like: Any, outputs: list[Any]) -> Any:
        node = v1.NodeDef()
        node.CopyFrom(like)
        node.name = name
        if name not in self.step.numbers:
            # Or a later pass would merge it with its twin.
            node.attr["_muster_copy"].i = len(self.nodes)
            self.step.outputs[name] = outputs
        self.nodes[name] = node
        return node

    def _hold_back(self, node: Any) -> None:
        if ends := [f"^{end.name}" for end in self.ends[self.passed : self.awaited] if end]:
            gate = v1.NodeDef(op="NoOp", input=[*self.gate, *ends], device=node.device)
            self.gate = [f"^{self._add(f'{node.name}/muster_gate', gate, []).name}"]
        self.passed = self.awaited
        node.input.extend(self.gate)

    def _copy(self, original: Any, inputs: list[str]) -> Any:
        if original.name not in self.nodes:
            node = self._add(original.name, original, [])
            node.input[: len(inputs)] = inputs
            return node
        node = self._add(f"{original.name}/muster_again_{len(self.nodes)}", original, self.step.outputs[original.name])
        node.input[:] = inputs
        return node

    def _name_of(self, tensor: Tensor) -> str:
        if tensor not in self.step.buffers:
            return f"{tensor[0]}:{tensor[1]}"
        names = self.present[self.step.buffers[tensor]]
        if tensor not in names:
            view = self.step.nodes[self.step.numbers[tensor[0]]]
            first, *others = data_inputs(view)
            names[tensor] = self._copy(
                view, [self._name_of(first), *(f"{name}:{index}" for name, index in others)]
            ).name
        return names[tensor]

    def _run(self, number: int) -> Any:
        original = self.step.nodes[number]
        node = self._copy(original, [self._name_of(tensor) for tensor in data_inputs(original)])
        for index in range(len(self.step.outputs[original.name])):
            if (buffer := self.step.buffers.get((original.name, index))) is not None:
                self.present.setdefault(buffer, {}).setdefault((original.name, index), f"{node.name}:{index}")
        if not self.step.is_ordered(number):
            return None
        if self.step.graph.operations[number].outputs or not self.step.is_view(original):
            self._hold_back(node)
        return node

    def _swap_out(self, buffer: int) -> None:
        name, index = tensor = self.step.origins[buffer]
        output = self.step.outputs[name][index]
        self.swaps[buffer] = node = self._add(f"{name}/muster_out_{index}", self.swaps[buffer], [output])
        node.input.append(self._name_of(tensor))
        node.device, node.attr["T"].type = self.nodes[name].device, output.dtype
        self.leaving.add(buffer)

    def _drop(self, buffer: int) -> Any:
        del self.present[buffer]
        if buffer not in self.leaving:
            return None
        self.leaving.remove(buffer)
        return self.swaps[buffer]

    def _swap_in(self, buffer: int) -> None:
        out = self.swaps[buffer]
        node = self._add(f"{out.name}/in_{len(self.nodes)}", out, self.step.outputs[out.name])
        node.op = self.device.swap_in
        node.input[:] = [out.name]
        self._hold_back(node)
        self.present[buffer] = {self.step.origins[buffer]: node.name}
