"""The benchmark's models in Keras."""

from itertools import pairwise
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from turns import CHANNELS, HEADS, LAYERS, PICTURE, SIDE, TOKENS, WIDTH, WORDS, options


class Recomputed(layers.Layer):  # type: ignore[misc]
    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block

    def call(self, x: Any, training: bool = False) -> Any:
        return tf.recompute_grad(lambda given: self.block(given, training=training))(x)

    def compute_output_spec(self, x: Any, training: bool = False) -> Any:
        return self.block.compute_output_spec(x)


def through(block: Any, x: Any) -> Any:
    return (Recomputed(block) if options.style == "recompute_grad" else block)(x)


def resnet() -> Any:
    whole = keras.applications.ResNet50(weights=None, input_shape=(PICTURE, PICTURE, 3), classifier_activation=None)
    if options.style != "recompute_grad":
        return whole
    cuts = [whole.inputs[0], *(layer.output for layer in whole.layers if layer.name.endswith(("_pool", "_out")))]
    x = inputs = keras.Input((PICTURE, PICTURE, 3))
    for start, end in pairwise(cuts):
        x = through(keras.Model(start, end), x)
    return keras.Model(inputs, whole.layers[-1](x))


def convolutions(given: Any, made: int) -> Any:
    x = inputs = keras.Input(given.shape[1:])
    for _ in range(2):
        x = layers.ReLU()(layers.GroupNormalization(4)(layers.Conv3D(made, 3, padding="same")(x)))
    return through(keras.Model(inputs, x), given)


def unet() -> Any:
    inputs = keras.Input((SIDE, SIDE, SIDE, 1))
    skipped: list[Any] = []
    for count in CHANNELS:
        skipped.append(convolutions(layers.MaxPooling3D()(skipped[-1]) if skipped else inputs, count))
    x = skipped.pop()
    for count in CHANNELS[-2::-1]:
        x = convolutions(layers.Concatenate()([layers.Conv3DTranspose(count, 2, 2)(x), skipped.pop()]), count)
    return keras.Model(inputs, layers.Conv3D(2, 1)(x))


def attention_block() -> Any:
    inputs = keras.Input((TOKENS, WIDTH))
    normal = layers.LayerNormalization()(inputs)
    x = inputs + layers.MultiHeadAttention(HEADS, WIDTH // HEADS)(normal, normal, use_causal_mask=True)
    return keras.Model(inputs, x + layers.Dense(WIDTH)(layers.Dense(4 * WIDTH, "gelu")(layers.LayerNormalization()(x))))


def transformer() -> Any:
    inputs = keras.Input((TOKENS,), dtype="int32")
    places = keras.ops.cumsum(keras.ops.ones_like(inputs), 1) - 1
    x = layers.Embedding(WORDS, WIDTH)(inputs) + layers.Embedding(TOKENS, WIDTH)(places)
    for _ in range(LAYERS):
        x = through(attention_block(), x)
    return keras.Model(inputs, layers.Dense(WORDS)(layers.LayerNormalization()(x)))


def make(rows: int) -> tuple[Any, Any, Any]:
    """The model, a batch and its labels."""
    model = {"resnet": resnet, "unet": unet, "transformer": transformer}[options.model]()
    random, (given,), (*places, classes) = np.random.default_rng(0), model.inputs, model.outputs[0].shape[1:]
    shape = rows, *given.shape[1:]
    batch = random.integers(WORDS, size=shape) if given.dtype == "int32" else random.normal(size=shape)
    return model, tf.constant(batch, given.dtype), tf.constant(random.integers(classes, size=(rows, *places)))
