"""`--fit`: how long planning takes, how large a batch it allows, and what a quarter of the activations costs."""

import tempfile
from dataclasses import replace
from pathlib import Path

from bench.figures import Figure
from bench.fit import largest_batch, planning, quarter
from bench.fit.contender import Case
from tools.pythons import newest_torch_python, tensorflow_python

DOWNLOADS = (tensorflow_python, newest_torch_python)
# On a CPU, and on a GPU.
BATCHES = {"resnet": (32, 256), "unet": (2, 4), "transformer": (8, 8)}
PARTS = (
    "planning",
    "largest-batch",
    *(f"{framework}-{model}" for framework in ("keras", "torch") for model in BATCHES),
)


def measure(rounds: int, *only: str, gpu: bool = False) -> list[Figure]:
    figures = []
    for part in only or PARTS:
        # The swap files go here, and /tmp may be in RAM.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
            found = _measure(Path(home), part, rounds, gpu)
        figures += [replace(figure, name=f"{part}: {figure.name}") for figure in found]
    return figures


def _measure(home: Path, part: str, rounds: int, gpu: bool) -> list[Figure]:
    if part == "planning":
        return planning.measure(home)
    if part == "largest-batch":
        return largest_batch.measure(Case(home, "keras", "resnet", BATCHES["resnet"][0], gpu))
    framework, model = part.split("-")
    return quarter.measure(Case(home, framework, model, BATCHES[model][gpu], gpu), rounds)
