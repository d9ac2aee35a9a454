"""Measures the way to the swap file while all cores are busy, as they are in a step."""

import ctypes
import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from .planner import SAMPLE_SIZE, Graph, LinkFigures
from .swap_file import PAGE, SwapFile

# Fewer than the most give a burden that differs by several times from run to run, but a small step cannot wait.
FEWEST, MOST = 4, 32
QUIET_SECONDS = 0.1
PIECE = bytes(1 << 19)


def measure_disk(graph: Graph) -> LinkFigures:
    samples = min(MOST, max(FEWEST, sum(buffer.size for buffer in graph.buffers) // SAMPLE_SIZE // 2))
    file = SwapFile(samples * SAMPLE_SIZE)
    # From malloc, as a tensor is.
    memory = ctypes.create_string_buffer(os.urandom(1 << 16) * (SAMPLE_SIZE >> 16), SAMPLE_SIZE + PAGE)
    address = ctypes.addressof(memory) + -ctypes.addressof(memory) % PAGE
    pieces, busy = count(), True

    def compute() -> None:
        while busy:
            hashlib.sha256(PIECE)
            next(pieces)

    def pass_over_file(writes: bool, size: int) -> float:
        started = time.perf_counter()
        for sample in range(samples):
            file.move(writes, address, size, sample * SAMPLE_SIZE)
        return (time.perf_counter() - started) / samples

    def quiet_rate() -> float:
        before, started = next(pieces), time.perf_counter()
        time.sleep(QUIET_SECONDS)
        return (next(pieces) - before) / (time.perf_counter() - started)

    # The first writing also allots the blocks.
    pass_over_file(True, SAMPLE_SIZE)
    latency, cores = pass_over_file(True, PAGE), len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as threads:
        try:
            for _ in range(cores):
                threads.submit(compute)
            rate, before = quiet_rate(), next(pieces)
            out, back = pass_over_file(True, SAMPLE_SIZE), pass_over_file(False, SAMPLE_SIZE)
            burdened = (next(pieces) - before) / (samples * (out + back))
            rate = max(rate, quiet_rate())
        finally:
            busy = False
    # An operation waits for its slowest thread, so what one core loses, all do.
    return SAMPLE_SIZE / out, SAMPLE_SIZE / back, latency, cores * (1 - burdened / rate)
