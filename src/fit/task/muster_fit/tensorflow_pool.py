"""TensorFlow's pool of CPU memory, which it has under oneDNN or if the script asks for it."""

import os
from contextlib import suppress
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.util._pywrap_util_port import IsMklEnabled

from .tensorflow_script import wrap

FLOAT_SIZE = 4
LEAST_REGION = 1 << 30  # In a tight one, blocks are larger than asked for, and so is measured scratch space.
FIRST_REGION = 2 << 20  # The block's shape is put there.


def is_asked_for() -> bool:
    """Only then does it keep figures, and obey a cap."""
    return os.environ.get("TF_CPU_ALLOCATOR_USE_BFC", "").lower() in ("1", "true")


def is_in_use() -> bool:
    return is_asked_for() or bool(IsMklEnabled())


def grow_at_the_start() -> None:
    """It grows by regions, and no block spans two. One large block, never touched, makes it a single region."""
    plain = context.Context.ensure_initialized

    def start(initialize: Any, eager: Any) -> None:
        context.Context.ensure_initialized = plain
        initialize(eager)
        if is_in_use() and not tf.config.get_visible_devices("GPU"):
            cap = int(os.environ.get("TF_CPU_BFC_MEM_LIMIT_IN_MB", 0)) << 20
            size = (cap or max(int(os.environ["MUSTER_FIT"]), LEAST_REGION)) - FIRST_REGION
            with context.eager_mode(), suppress(tf.errors.ResourceExhaustedError):
                tf.raw_ops.Empty(shape=[max(0, size) // FLOAT_SIZE >> 10, 1 << 10], dtype=tf.float32)
            if is_asked_for():
                tf.config.experimental.reset_memory_stats("CPU:0")

    wrap(context.Context, "ensure_initialized", start)
