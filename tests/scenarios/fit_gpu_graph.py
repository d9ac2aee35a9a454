"""Has Grappler rewrite a step for a GPU that is only described, then runs both graphs on the CPU."""

import json

import numpy as np
import tensorflow as tf
from muster_fit import tensorflow_costs
from muster_fit.tensorflow_devices import Gpu
from tensorflow.core.protobuf.device_properties_pb2 import NamedDevice
from tensorflow.python.eager import context
from tensorflow.python.framework.kernels import get_registered_kernels_for_op
from tensorflow.python.grappler.cluster import Cluster
from tensorflow.python.grappler.tf_optimizer import OptimizeGraph

v1 = tf.compat.v1
CPU, *GPUS = (f"/job:localhost/replica:0/task:0/device:{name}" for name in ("CPU:0", "GPU:0", "GPU:1"))
COPIES = ("_CopyFromGpuToHost", "_CopyFromHostToGpu")

# What only the hardware can tell.
Gpu.allocated, Gpu.free, Gpu.measure_link = lambda _: 0, lambda _: 1 << 30, lambda *_: (1e12, 1e12, 0, 0)
tensorflow_costs._try = lambda *_: None

random = np.random.default_rng(0)
with tf.Graph().as_default() as graph:
    with tf.device(CPU):
        batch = v1.placeholder(tf.float32, [4096, 32], "batch")
    weights, gradients = [random.normal(size=(32, 32)).astype("float32") / 5 for _ in range(16)], []
    for scale, gpu in enumerate(GPUS, 1):
        with tf.device(gpu):
            x, copies = batch * scale, [tf.Variable(weight, trainable=False) for weight in weights]
            places = tf.argmax(tf.stack([x, -x]), output_type=tf.int32)
            for weight in copies:
                x = tf.tanh(x @ weight)
            gradients += tf.gradients(tf.reduce_mean(x * x), copies)
            gradients[-16] *= tf.reduce_mean(tf.cast(places, tf.float32) * tf.reduce_sum(gradients[-16]))
    with tf.device(CPU):
        wanted = [tf.add_n(gradients, "total").op, v1.global_variables_initializer()]
    graph.get_collection_ref("train_op").extend(wanted)
    described = v1.train.export_meta_graph()

devices = [NamedDevice(name=name) for name in (CPU, *GPUS)]
for device in devices:
    # Small enough that Grappler's own swapping would set in.
    device.properties.type, device.properties.memory_size = device.name.split(":")[-2], 4 << 20
    device.properties.environment["architecture"] = "9"
    device.properties.frequency, device.properties.num_cores, device.properties.bandwidth = 1000, 8, 1 << 20
rewritten = OptimizeGraph(context.context().config, described, cluster=Cluster(devices=devices))

# This checks each node against its operation's definition.
with tf.Graph().as_default():
    tf.graph_util.import_graph_def(rewritten)
swaps = [node for node in rewritten.node if node.op in COPIES]
report = {
    "kernels": [kernel.device_type for copy in COPIES for kernel in get_registered_kernels_for_op(copy).kernel],
    "swaps": [[node.op, node.device[-5:], tf.as_dtype(node.attr["T"].type).name, len(node.input)] for node in swaps],
    "foreign": [node.name for node in swaps if "muster" not in node.name],
}


def run_on_the_cpu(definition):
    for node in definition.node:
        node.device, node.op = "", "DeepCopy" if node.op in COPIES else node.op
        node.attr.pop("_muster_gradient", None)
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        tf.graph_util.import_graph_def(definition, name="")
        session.run("init")
        return session.run("total:0", {"batch:0": np.random.default_rng(1).normal(size=batch.shape)}).ravel().tolist()


print(json.dumps(report | {"plain": run_on_the_cpu(described.graph_def), "fitted": run_on_the_cpu(rewritten)}))
