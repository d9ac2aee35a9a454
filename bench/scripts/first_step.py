"""Takes one training step, and prints the time."""

import time

print(f"first line at {time.time()}")

import tensorflow as tf  # noqa: E402

weights = tf.Variable(tf.zeros((784, 10)))
with tf.GradientTape() as tape:
    logits = tf.random.uniform((128, 784)) @ weights
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(tf.range(128) % 10, logits))
weights.assign_sub(0.1 * tape.gradient(loss, weights))
print(f"first step at {time.time()}", flush=True)
