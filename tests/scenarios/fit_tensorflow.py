"""Trains a small model for a few steps, and prints its losses, its weights' sums and its measured peak.

fit_tensorflow.py STYLE [HABIT...]
"""

import json
import os
import sys
from itertools import accumulate

# Only the pool keeps figures, but a session can trace the default allocator.
os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "0" if sys.argv[1] == "session" else "1"
# Scratch space, and so each budget, would depend on the processor.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
if "capped" in sys.argv and "MUSTER_FIT" in os.environ:
    os.environ["TF_CPU_BFC_MEM_LIMIT_IN_MB"] = str(int(os.environ["MUSTER_FIT"]) >> 20)

import keras
import numpy as np
import tensorflow as tf

style, *habits = sys.argv[1:]
DEVICE, BATCH = ("GPU:0", 4096) if "gpu" in habits else ("CPU:0", 64)
random = np.random.default_rng(0)
images = random.normal(size=(3 * BATCH, 32, 32, 1)).astype("float32")
labels = random.integers(8, size=len(images))
losses, peaks = [], []


def make_model():
    keras.utils.set_random_seed(0)
    layers = keras.layers
    x = inputs = keras.Input((32, 32, 1))
    # A convolution's gradient takes 15M of scratch space, whatever its size.
    x = (layers.Conv2D(8, 3, padding="same") if "convolution" in habits else layers.Dense(8))(x)
    for _ in range(6):
        x = layers.ReLU()(x + layers.BatchNormalization()(layers.Dense(8, use_bias=False)(x)))
    if "grouped" in habits:
        x = layers.Conv2D(8, 1, groups=2)(x)
    x = layers.Flatten()(layers.AveragePooling2D(8)(layers.Dropout(0.2)(x)))
    return keras.Model(inputs, layers.Dense(8, activation="softmax", dtype="float32")(x))


def note(loss):
    losses.append(float(loss))
    peaks.append(tf.config.experimental.get_memory_info(DEVICE)["peak"])
    tf.config.experimental.reset_memory_stats(DEVICE)


def with_keras():
    if "mixed" in habits:
        keras.mixed_precision.set_global_policy("mixed_float16")
    model = make_model()
    options = {"steps_per_execution": 2} if "several" in habits else {}
    model.compile(
        keras.optimizers.SGD(momentum=0.9), "sparse_categorical_crossentropy", jit_compile="xla" in habits, **options
    )
    noting = keras.callbacks.LambdaCallback(on_train_batch_end=lambda _, logs: note(logs["loss"]))
    rows = len(images) - 5 * ("short" in habits)
    model.fit(
        images[:rows], labels[:rows], BATCH, 1 + ("several" in habits), verbose=0, shuffle=False, callbacks=[noting]
    )
    return model.get_weights()


def with_workers():
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    with strategy.scope():
        model, optimizer = make_model(), keras.optimizers.SGD()

    def replica(batch, answers):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(answers, model(batch, training=True)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    step = tf.function(lambda *batch: strategy.run(replica, batch))
    for _ in range(3):
        note(step(tf.constant(images[:BATCH]), tf.constant(labels[:BATCH])))
    return [weight.numpy() for weight in model.trainable_variables]


def with_open_shapes():
    model, optimizer = make_model(), keras.optimizers.SGD()

    def step(batch, answers):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(answers, model(batch, training=True)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    optimizer.build(model.trainable_variables)
    if "iterator" in habits:
        batches = iter(tf.data.Dataset.from_tensor_slices((images[:-5], labels[:-5])).batch(BATCH))
        take = tf.function(lambda source: step(*next(source)))
        for _ in range(3):
            note(take(batches))
    else:
        take = tf.function(step, [tf.TensorSpec([None, 32, 32, 1]), tf.TensorSpec([None], tf.int64)])
        for rows in (BATCH // 4, BATCH // 4, BATCH, BATCH - 5, BATCH):
            note(take(images[:rows], labels[:rows]))
    return [weight.numpy() for weight in model.trainable_variables]


def with_a_session():
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = batch = v1.placeholder(tf.float32, [None if "unknown" in habits else 3 * BATCH, 32, 32, 1])
        weights = [tf.Variable(random.normal(size=(32, 32)).astype("float32") / 5) for _ in range(24)]
        for weight in weights:
            x = tf.tanh(tf.reshape(x, [-1, 32]) @ weight)
        loss = tf.reduce_mean(x * x)
        update = v1.train.GradientDescentOptimizer(0.1).minimize(loss)
        session.run(v1.global_variables_initializer())
        for rows in (BATCH if "unknown" in habits else 3 * BATCH, 3 * BATCH, 3 * BATCH):
            trace, tracing = v1.RunMetadata(), v1.RunOptions(trace_level=v1.RunOptions.SOFTWARE_TRACE)
            losses.append(float(session.run([loss, update], {batch: images[:rows]}, tracing, trace)[0]))
            uses = [use for node in trace.step_stats.dev_stats[0].node_stats for use in node.memory]
            changes = sorted((one.alloc_micros, one.alloc_bytes) for use in uses for one in use.allocation_records)
            resident = images.nbytes + 4 * 32 * 32 * len(weights)
            peaks.append(resident + max(accumulate(change for _, change in changes)))
        return session.run(weights)


trained = {"keras": with_keras, "workers": with_workers, "open": with_open_shapes, "session": with_a_session}[style]()
weights = {str(index): float(np.abs(weight).sum()) for index, weight in enumerate(trained)}
print(json.dumps({"losses": losses, "weights": weights, "peak": max(peaks[1:])}))
