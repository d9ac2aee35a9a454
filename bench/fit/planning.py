"""The time that `muster fit-plan` takes, from its start to its exit, on a residual network's step."""

import json
import random
import subprocess
import time
from pathlib import Path

from bench.figures import Figure, under
from tools.paths import BINARY

OPERATIONS = 10_000
LIMIT_SECONDS = 2
LIMIT_GROWTH = 20


def measure(home: Path) -> list[Figure]:
    small, large = (_seconds(home, count) for count in (OPERATIONS, 10 * OPERATIONS))
    return [
        under(LIMIT_SECONDS, Figure(f"{OPERATIONS:,} operations", small, "s")),
        Figure(f"{10 * OPERATIONS:,} operations", large, "s"),
        under(LIMIT_GROWTH, Figure("growth, for ten times the operations", large / small, "x")),
    ]


def _seconds(home: Path, count: int) -> float:
    draw = random.Random(0)
    layers = count // 2
    sizes = [draw.choice((1, 2, 8)) << 20 for _ in range(layers)]
    reads = [
        [source for source in (layer - 1, layer - 4)[: 1 + (layer % 4 == 0)] if source >= 0] for layer in range(layers)
    ]
    reads += [sorted({layers + back - 1, layers - 1 - back, *reads[layers - 1 - back]}) for back in range(layers)]
    operations = [
        {"name": "op", "inputs": inputs, "outputs": [index], "after": [], "scratch": 0, "repeatable": index % 10 != 0}
        for index, inputs in enumerate(reads)
    ]
    buffers = [{"size": size, "pinned": False, "result": False} for size in sizes + sizes[::-1]]
    costs = {"seconds": [draw.choice((2e-4, 5e-3)) for _ in reads], "scratch": [0] * len(reads)}
    request = {
        "graph": {"buffers": buffers, "operations": operations},
        "measurements": costs | {"out_speed": 1e9, "in_speed": 1.5e9, "latency": 1e-4, "burden": 0.2},
        "machine": "",
        "gpu_free": None,
        "proposal": None,
        "pooled": True,
        **dict.fromkeys(("resident", "held", "budget", "headroom_percent"), 0),
    }
    places = dict.fromkeys(
        ("MUSTER_FIT_FOLDER", "MUSTER_FIT_CACHE", "MUSTER_FIT_REPORTS", "MUSTER_SWAP_DIR"), str(home)
    )
    env, text = places | {"MUSTER_FIT": str(sum(sizes) // 4)}, json.dumps(request).encode()
    started = time.perf_counter()
    subprocess.run([BINARY, "fit-plan"], input=text, env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started
