"""One training script, which waits between its steps."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Self

from bench.client import private_folders
from tools.paths import BINARY, ROOT
from tools.pythons import newest_torch_python, tensorflow_python
from tools.shell import Failure, Word

MEBIBYTE = 1 << 20
SPINNING_SECONDS = 0.25  # How long the threads of the contender before may go on.


@dataclass
class Case:
    home: Path
    framework: str  # `keras` or `torch`
    model: str
    batch: int
    gpu: bool

    def python(self) -> Word:
        if self.gpu:
            return shutil.which("python3") or sys.executable
        return tensorflow_python() if self.framework == "keras" else newest_torch_python()


class Contender:
    """Sizes are in M. Once entered, it has taken two steps."""

    def __init__(self, case: Case, style: str = "plain", fit: int = 0, cap: int = 0, goal: int = 0) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=case.home))
        flags = ["--python", case.python(), "--node-cache", case.home / "node", *(["--gpus", "1"] * case.gpu)]
        script = ROOT / f"bench/scripts/fit/train_{case.framework}.py"
        words = [case.model, case.batch, style, "--cap", cap, "--goal", goal, "--socket", self.folder / "socket"]
        run = [BINARY, "run", *flags, *(["--fit", f"{fit}M"] if fit else [])]
        self.command = [*map(str, (*run, script, *words)), *(["--gpu"] * case.gpu)]
        self.variables = os.environ | private_folders(case.home) | {"TF_CPU_ALLOCATOR_USE_BFC": "1"}
        # --fit asks for huge pages, which also speed up computing, so all get them.
        self.variables["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
        if case.model == "unet":
            # TensorFlow's own Conv3D takes as much scratch space as the processor has cache.
            self.variables["TF_ENABLE_ONEDNN_OPTS"] = "1"
        if cap and not case.gpu:
            self.variables["TF_CPU_BFC_MEM_LIMIT_IN_MB"] = str(cap)
        self.losses: list[float] = []
        self.seconds: list[float] = []

    def __enter__(self) -> Self:
        with socket.socket(socket.AF_UNIX) as listener, (self.folder / "log").open("w") as log:
            listener.bind(str(self.folder / "socket"))
            listener.listen()
            listener.settimeout(0.2)
            started = time.perf_counter()
            self.job = subprocess.Popen(self.command, env=self.variables, cwd=self.folder, stdout=log, stderr=log)
            while not hasattr(self, "script"):
                with suppress(TimeoutError):
                    self.script = Connection(listener.accept()[0].detach())
                if self.job.poll() is not None:
                    raise self._failure()
        self.ask("step")
        self.first_step = time.perf_counter() - started
        self.measure_peak()
        return self

    def __exit__(self, *_: object) -> None:
        with self.script, suppress(OSError):
            self.script.send("end")
        self.job.wait()

    def ask(self, word: str) -> float:
        try:
            self.script.send(word)
            answer, self.took = self.script.recv()
        except (EOFError, OSError):
            raise self._failure() from None
        return float(answer)

    def step(self) -> None:
        time.sleep(SPINNING_SECONDS)
        self.losses.append(self.ask("step"))
        self.seconds.append(self.took)

    def measure_peak(self) -> None:
        self.peak = self.ask("peak") / MEBIBYTE

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def predicted_peak(self) -> float:
        number, unit = re.findall(r"before and ([\d.]+)([MG]) after", self.log())[-1]
        return float(number) * {"M": 1, "G": 1024}[unit]

    def _failure(self) -> Failure:
        self.job.wait()
        return Failure(f"{' '.join(self.command[1:])} did not train:\n{self.log()[-3000:]}")
