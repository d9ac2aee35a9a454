"""How TensorFlow's tensors leave a device and come back, and how work on it is timed."""

import os
import time
from typing import Any

import tensorflow as tf
from tensorflow.python.util._pywrap_util_port import IsMklEnabled

from . import tensorflow_pool
from .disk_costs import measure_disk
from .planner import SAMPLE_SIZE, Graph, LinkFigures
from .swap_file import SwapFile, whole_pages
from .tensorflow_script import plain_session

v1 = tf.compat.v1

_swap_files: list[SwapFile] = []  # A graph may run until the process ends.


class Cpu:
    place = ""  # Any: its logical devices share one memory.
    local_place = "/device:CPU:0"
    bytes_a_second = 2e9
    swap_in = "MusterSwapIn"
    measure_link = staticmethod(measure_disk)

    def __init__(self) -> None:
        self.pooled = tensorflow_pool.is_in_use()

    def name(self) -> str:
        threads = tf.config.threading.get_intra_op_parallelism_threads(), len(os.sched_getaffinity(0))
        return f"cpu {threads}, oneDNN {IsMklEnabled()}"

    def allocated(self) -> int:
        return (
            int(tf.config.experimental.get_memory_info(self.local_place)["current"])
            if tensorflow_pool.is_asked_for()
            else 0
        )

    def free(self) -> int | None:
        return None

    def swaps_out(self, sizes: dict[int, int]) -> dict[int, Any]:
        """By buffer, a node that still lacks its name, its input and its type."""
        _swap_files.append(SwapFile(sum(map(whole_pages, sizes.values()))))
        nodes, end = {}, 0
        for buffer, size in sizes.items():
            place = {"file": _swap_files[-1].descriptor, "offset": end, "room": size}
            nodes[buffer] = v1.NodeDef(op="MusterSwapOut", attr={key: v1.AttrValue(i=place[key]) for key in place})
            end += whole_pages(size)
        return nodes

    def seconds(self, session: Any, traced: list[Any]) -> float:
        return float(sum(run.op_end_rel_nanos for run in traced)) / 1e9


class Gpu:
    bytes_a_second = 2e11
    pooled = True
    swap_in = "_CopyFromHostToGpu"

    def __init__(self, place: str) -> None:
        self.place, self.local_place = place, place[place.rindex("/") :]

    def name(self) -> str:
        cards = tf.config.get_visible_devices("GPU")
        return str([tf.config.experimental.get_device_details(card) for card in cards])

    def allocated(self) -> int:
        return int(tf.config.experimental.get_memory_info(self.local_place)["current"])

    def free(self) -> int | None:
        with tf.Graph().as_default(), plain_session() as session:
            (pool,) = (one.memory_limit_bytes for one in session.list_devices() if one.name.endswith(self.local_place))
        return max(0, int(pool) - self.allocated())

    def swaps_out(self, sizes: dict[int, int]) -> dict[int, Any]:
        return {buffer: v1.NodeDef(op="_CopyFromGpuToHost") for buffer in sizes}

    def seconds(self, session: Any, traced: list[Any]) -> float:
        """A trace shows only how long it took to queue the work, but a run waits for it."""
        return max(0, _seconds(session, "node") - _seconds(session, "inputs"))

    def measure_link(self, graph: Graph) -> LinkFigures:
        (out, back), (latency, _) = self._round_trip(SAMPLE_SIZE // 4), self._round_trip(1)
        return SAMPLE_SIZE / out, SAMPLE_SIZE / back, latency, 0

    def _round_trip(self, floats: int) -> tuple[float, float]:
        with tf.Graph().as_default() as graph, tf.device(self.local_place), plain_session() as session:
            chain = [tf.fill([floats], 0.5)]
            for copy in ("_CopyFromGpuToHost", self.swap_in):
                kind = {"T": v1.AttrValue(type=tf.float32.as_datatype_enum)}
                chain += graph._create_op_internal(copy, chain[-1:], name="copy", attrs=kind).outputs
            filled, sent, fetched = (_seconds(session, tensor.op) for tensor in chain)
        return max(sent - filled, 1e-6), max(fetched - sent, 1e-6)


def _seconds(session: Any, target: Any) -> float:
    samples = []
    for _ in range(3):
        started = time.perf_counter()
        session.run(target)
        samples.append(time.perf_counter() - started)
    return min(samples)


def devices_of(nodes: list[Any]) -> list[Cpu | Gpu]:
    """The GPUs that these are on, or else the CPU."""
    gpus: list[Cpu | Gpu] = [Gpu(place) for place in sorted({node.device for node in nodes}) if "GPU:" in place]
    return gpus or [Cpu()]
