"""The backend for torch.compile: a partitioner that keeps the saved tensors to itself, and runs both passes by plan."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import default_partition

from . import planner, torch_costs
from .planner import RUN, SWAP_OUT, Actions, Graph, Operation, refuse
from .torch_costs import storage_bytes
from .torch_devices import device_for
from .torch_graph import StepGraph, tensors_of
from .torch_hooks import script
from .torch_readers import Readers
from .torch_run import Run

# What is resident may creep, as a script gathers its losses, and that alone should not cause a new plan.
CREEP = 0.005


class Step:
    """One traced call of the model, with one set of shapes."""

    step: StepGraph

    def __init__(self) -> None:
        self.planned_for = -1
        self.optimizers: dict[int, tuple[int, int]] = {}
        self.forward_actions: Actions = []
        self.backward_actions: Actions = []

    def partition(self, joint: fx.GraphModule, inputs: Any, *, num_fwd_outputs: int, **options: Any) -> Any:
        self.modules = forward, backward = default_partition(joint, inputs, num_fwd_outputs=num_fwd_outputs, **options)
        place = script.weights()[0].device
        self.device = device_for(place)
        self.step = StepGraph(forward.graph, backward.graph, num_fwd_outputs, place, self.device.allocation)
        self.readers = Readers(self.step)
        self.outputs, self.gradients = self.readers.of(self.step.outputs), self.readers.of(self.step.gradients)
        return forward, backward

    def compile_forward(self, module: fx.GraphModule, inputs: Any) -> object:
        facts = torch._guards.TracingContext.get().fw_metadata.input_info
        self.updated = [node for node, fact in zip(self.step.inputs, facts, strict=True) if fact.mutates_data]
        return _boxed(self.forward)

    def forward(self, arguments: list[Any]) -> list[Any]:
        if script.is_mid_step():
            refuse(
                "a model was called with gradients while an earlier call still waits for its backward pass",
                "--fit plans one call for each backward pass. Put the calls in one Module, or under torch.no_grad().",
            )
        given = dict(zip(self.step.inputs, arguments, strict=True))
        # These change before the backward pass, which may compute from them again.
        given.update({node: given[node].clone() for node in self.updated})
        with torch.autocast(self.step.device.type, enabled=False):
            self._plan([*arguments, *given.values()])
            run = Run(self.readers, self.swap, given)
            run.perform(self.forward_actions)
        run.watch([*given.values(), *map(run.tensor, self.step.saved_outputs)])
        # Autograd keeps the inputs that it asked for, and a ticket for the rest.
        ticket = torch.empty(0)
        ticket.muster_run = run
        script.waiting = weakref.ref(run)
        # Where no ticket is saved, this keeps the run alive.
        self.unticketed = run if all(node in given for node in self.step.saved) else None
        return [*self.outputs(run), *(given.get(node, ticket) for node in self.step.saved)]

    def backward(self, arguments: list[Any]) -> list[Any]:
        run = script.waiting()
        if run is None or run.step is not self.step:
            refuse("the backward pass ran twice", "--fit frees tensors as it goes, so add the losses and call it once.")
        script.waiting = lambda: None
        run.check_watched()
        run.given.update(zip(self.step.tangents, arguments[len(self.step.saved) :], strict=True))
        arguments.clear()
        with torch.autocast(self.step.device.type, enabled=False):
            run.perform(self.backward_actions)
            gradients = list(self.gradients(run))
        run.close()
        return gradients

    def _plan(self, inputs: list[Any]) -> None:
        """Plans at first, and again when more is resident, as when the script keeps its gradients between steps."""
        resident, held, passing = self._outside(inputs)
        if resident <= self.planned_for * (1 + CREEP):
            return
        graph = self.step.graph
        update = Operation(
            "the optimizer", self.step.gradient_buffers(), [], list(range(len(graph.operations))), passing
        )

        def measure() -> planner.Measurements:
            found = torch_costs.measure(self.step, self.device)
            found.seconds.append(0)
            found.scratch.append(0)
            request.resident, request.held, _ = self._outside(inputs)
            return found

        machine = f"torch {torch.__version__} on {self.device.name()}: {torch_costs.fingerprint(self.step)}"
        whole = Graph(graph.buffers, [*graph.operations, update])
        request = planner.Request(whole, machine, resident, held, self.device.free(), self.device.headroom_percent)
        actions = planner.plan(request, measure).actions
        turn, end = actions.index((RUN, self.step.turn)), actions.index((RUN, len(graph.operations)))
        self.forward_actions, self.backward_actions = actions[:turn], actions[turn:end] + actions[end + 1 :]
        self.swap = self.device.swap({one: graph.buffers[one].size for kind, one in actions if kind == SWAP_OUT})
        self.planned_for = request.resident

    def _outside(self, inputs: list[Any]) -> tuple[int, int, int]:
        """The bytes that stay beside the graph's, those of them that exist already, and the optimizer's scratch."""
        weights = script.weights()
        state = tensors_of([list(optimizer.state.values()) for optimizer in script.optimizers])
        known = [*tensors_of(inputs), *weights, *(weight.grad for weight in weights if weight.grad is not None), *state]
        held = storage_bytes(tensor for tensor in known if tensor.device == self.step.device)
        held += storage_bytes(weights) if script.in_data_parallel else 0
        for optimizer in script.optimizers:
            if id(optimizer) not in self.optimizers:
                self.optimizers[id(optimizer)] = torch_costs.optimizer_needs(optimizer, self.device)
        to_come = sum(self.optimizers[id(optimizer)][0] for optimizer in script.optimizers if not optimizer.state)
        passing = max((needs[1] for needs in self.optimizers.values()), default=0)
        # The script may still hold the last step's outputs.
        resident = max(held + self.step.output_bytes(), self.device.allocated()) + to_come
        return resident, max(held, self.device.allocated()), passing


def _boxed(run: Callable[[list[Any]], list[Any]]) -> object:
    """It takes its arguments as a list, which it may empty."""
    boxed = functools.partial(run)
    vars(boxed)["_boxed_call"] = True
    return boxed


def backend(module: fx.GraphModule, inputs: list[Any]) -> Any:
    step = Step()
    return aot_autograd(
        partition_fn=step.partition,
        fw_compiler=step.compile_forward,
        bw_compiler=lambda *_: _boxed(step.backward),
        inference_compiler=lambda plain, _: _boxed(lambda arguments: plain(*arguments)),
    )(module, inputs)
