"""Sees to it that a script's training steps reach Grappler: marked, without XLA, and with their shapes at hand."""

import functools
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.python.client.session import BaseSession
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
from tensorflow.python.ops import gradients_util

from .planner import refuse

v1 = tf.compat.v1

GRADIENT_MARK = "_muster_gradient"
TRACED_SHAPES = "_muster_shapes"

Source = int | str  # An argument's index, or a placeholder's name.


class Feeds(threading.local):
    """The shapes that each step is called with, where its graph leaves them open."""

    call: tuple[Hashable, Mapping[Any, Any]] = None, {}

    def __init__(self, largest: dict[Hashable, dict[Source, tuple[int, ...]]], outgrown: Counter[Hashable]) -> None:
        self.largest, self.outgrown = largest, outgrown

    @contextmanager
    def calling(self, step: Hashable, given: Mapping[Any, Any]) -> Iterator[int]:
        """Gives how often the step has outgrown its plan."""
        planned = self.largest.get(step, {})
        grown = {source: tuple(map(max, shape, given[source].shape)) for source, shape in planned.items()}
        if grown != planned:
            self.largest[step] = grown
            self.outgrown[step] += 1
        outer, self.call = self.call, (step, given)
        try:
            yield self.outgrown[step]
        finally:
            self.call = outer

    def size_of(self, source: Source) -> int:
        given = self.call[1]
        return int(given[source].nbytes) if source in given else 0

    def shape_to_plan_for(self, source: Source) -> tuple[int, ...] | None:
        step, given = self.call
        if source not in given:
            return None
        return self.largest.setdefault(step, {}).setdefault(source, tuple(given[source].shape))


feeds = Feeds({}, Counter())
batch_sizes: set[int] = set()  # Of the datasets made so far.
_gpu_options: list[Any] = []  # Of the script's first session, if it has settings of its own.


def plain_session() -> Any:
    """Runs the default graph as it is written. All sessions of a process must agree on its GPUs."""
    config = v1.ConfigProto(allow_soft_placement=True)
    config.gpu_options.CopyFrom((_gpu_options or [context.context().config.gpu_options])[0])
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    return v1.Session(config=config)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """The wrapper gets the original before its arguments."""
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *rest, **options: wrapper(original, *rest, **options)))


def _mark(differentiate: Any, *arguments: Any, **options: Any) -> Any:
    """A training step is a graph with gradients in it."""
    if tf.executing_eagerly():
        refuse("--fit cannot plan a step that runs eagerly", "Put the whole step in a tf.function.")
    graph = v1.get_default_graph()
    with graph._attr_scope({GRADIENT_MARK: v1.AttrValue(b=True)}):
        gradients = differentiate(*arguments, **options)
    # Grappler cannot see into a call that XLA compiles.
    for call in (operation for operation in graph.get_operations() if operation.type.endswith("PartitionedCall")):
        call._set_shape_list_attr(TRACED_SHAPES, [output.shape for output in call.outputs])
    return gradients


def _make_function(make: Any, function: Any, python_function: Any, *arguments: Any, **options: Any) -> None:
    # On a CPU, Keras has only XLA for a grouped convolution. Each is then one operation of the step.
    module = getattr(python_function, "__module__", None) or ""
    is_one_layer = module.startswith("keras.src.backend.") and module.endswith(".nn")
    plain = {"jit_compile": False} if options.get("jit_compile") and not is_one_layer else {}
    make(function, python_function, *arguments, **options | plain | {"reduce_retracing": False})


def _without_rivals(settings: Any) -> Any:
    """XLA's clusters and Grappler's own swapping would each undo a plan."""
    config = v1.ConfigProto()
    config.CopyFrom(settings)
    config.graph_options.optimizer_options.global_jit_level = v1.OptimizerOptions.OFF
    rewriter = config.graph_options.rewrite_options
    rewriter.memory_optimization = rewriter.NO_MEM_OPT
    return config


def _make_session(make: Any, session: Any, target: str = "", graph: Any = None, config: Any = None) -> None:
    if isinstance(config, v1.ConfigProto):
        _gpu_options[:] = _gpu_options or [config.gpu_options]
        config = _without_rivals(config)
    make(session, target, graph, config)


def _call_function(call: Any, eager: Any, name: bytes, inputs: list[Any], outputs: int) -> Any:
    with feeds.calling(name, dict(enumerate(inputs))) as outgrown:
        if not outgrown:
            return call(eager, name, inputs, outputs)
        # Grappler runs again for other settings, and nothing reads this one.
        usual = eager.function_call_options
        config = v1.ConfigProto.FromString(usual.config_proto_serialized)
        config.placement_period = outgrown
        eager.function_call_options = context.FunctionCallOptions(usual.executor_type, config)
        try:
            return call(eager, name, inputs, outputs)
        finally:
            eager.function_call_options = usual


def _run_session(run: Any, session: Any, handle: Any, targets: Any, fetches: Any, fed: Any, *rest: Any) -> Any:
    given = {tensor.deref().op.name: value for tensor, value in fed.items()}
    wanted = [*targets, *(tensor.op for tensor in fetches)]
    with feeds.calling((id(session), *sorted(given), *sorted(one.name for one in wanted)), given) as outgrown:
        # Grappler runs again for another list of targets.
        return run(session, handle, [*targets, *wanted[:1] * outgrown], fetches, fed, *rest)


def _batch(make: Any, dataset: Any, batch_size: Any, *arguments: Any, **options: Any) -> Any:
    batch_sizes.add(int(tf.get_static_value(batch_size) or 0))
    return make(dataset, batch_size, *arguments, **options)


def adapt() -> None:
    wrap(tf.GradientTape, "gradient", _mark)
    wrap(gradients_util, "_GradientsHelper", _mark)
    wrap(Function, "__init__", _make_function)
    wrap(BaseSession, "__init__", _make_session)
    wrap(BaseSession, "_do_run", _run_session)
    wrap(context.Context, "call_function", _call_function)
    wrap(tf.data.Dataset, "batch", _batch)
    wrap(tf.data.Dataset, "padded_batch", _batch)
    settings = context.Context.config.fget
    context.Context.config = property(lambda eager: _without_rivals(settings(eager)))
