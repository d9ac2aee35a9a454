"""Has Keras read its batches in Python. In a graph they would have no known size, and `steps_per_execution` a loop."""

import itertools
from types import ModuleType
from typing import Any

from .tensorflow_script import batch_sizes, wrap


def _make_outside(make_function: Any, trainer: Any, step: Any) -> Any:
    function = make_function(trainer, step)
    # Keras takes any iterator but TensorFlow's own in Python, but only if it has a batch left.
    return lambda batches: function(itertools.chain([next(batches)], batches))


def _note_batch(make: Any, batches: Any, *arguments: Any, **options: Any) -> None:
    make(batches, *arguments, **options)
    batch_sizes.add(batches.data_adapter.batch_size or 0)


def attach(trainers: ModuleType) -> None:
    base = vars(trainers).get("Trainer") or vars(trainers).get("TensorFlowTrainer")
    if hasattr(base, "_make_function"):
        wrap(base, "_make_function", _make_outside)
    else:
        # An older Keras can only read them in the graph.
        wrap(trainers.TFEpochIterator, "__init__", _note_batch)
