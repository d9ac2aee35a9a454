"""Trains a Keras model. The style is `plain`, `recompute_grad`, `grappler`, or under --fit `tflms`."""

import keras
import numpy as np
import tensorflow as tf
from keras_models import make
from tensorflow.python.eager import context
from turns import RATE, options, take_turns

DEVICE = "GPU:0" if options.gpu else "CPU:0"

if options.gpu and options.cap:
    card = tf.config.list_physical_devices("GPU")[0]
    tf.config.set_logical_device_configuration(card, [tf.config.LogicalDeviceConfiguration(options.cap)])
if options.style == "tflms":
    import tflms

    tflms.install(options.goal << 20)
if options.style == "grappler":
    config = context.context().config
    rewriter = config.graph_options.rewrite_options
    rewriter.memory_optimization = rewriter.HEURISTICS
    # By default it looks for TensorFlow 1's name, and finds nothing to do.
    rewriter.memory_optimizer_target_node_name_scope = "gradient_tape/"
    config.allow_soft_placement = True
    context.context().function_call_options = context.FunctionCallOptions(config_proto=config)

keras.utils.set_random_seed(0)
model, inputs, labels = make(options.batch)
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(keras.optimizers.SGD(RATE), loss, jit_compile=False if options.style == "grappler" else "auto")
initial = [np.array(weight) for weight in model.get_weights()]
peaks: list[int] = []


def step() -> float:
    tf.config.experimental.reset_memory_stats(DEVICE)
    model.reset_metrics()
    found = float(model.train_on_batch(inputs, labels))
    peaks.append(tf.config.experimental.get_memory_info(DEVICE)["peak"])
    return found


def peak() -> float:
    """Of all steps but the first, which measures."""
    step()
    return max(peaks[1:])


def moved() -> float:
    pairs = zip(model.get_weights(), initial, strict=True)
    return float(sum(np.abs(weight - first).sum(dtype=np.float64) for weight, first in pairs))


take_turns(step, peak=peak, moved=moved, weight_bytes=lambda: 4 * model.count_params())
