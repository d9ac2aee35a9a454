"""What `muster run` adds to plain `python` on this machine, from the command to its exit."""

import tempfile
import time
from pathlib import Path

from bench.client import private_folders
from bench.figures import Figure, median, under
from tools.paths import BINARY, VENV
from tools.shell import Failure, Word, output

RUNS_PER_ROUND = 10
LIMIT_MILLISECONDS = 100


def measure(rounds: int) -> list[Figure]:
    python = VENV / "bin/python"
    with tempfile.TemporaryDirectory() as name:
        work = Path(name) / "work"
        work.mkdir()
        (work / "hello.py").write_text("print('hello')\n")
        pairs = [
            (_milliseconds(work, python), _milliseconds(work, BINARY, "run", "--python", python))
            for _ in range(rounds * RUNS_PER_ROUND)
        ]
    plain = median("python hello.py", [plain for plain, _ in pairs], "ms")
    muster = median("muster run hello.py", [muster for _, muster in pairs], "ms")
    return [plain, muster, under(LIMIT_MILLISECONDS, Figure("Added by Muster", muster.value - plain.value, "ms"))]


def _milliseconds(work: Path, *launcher: Word) -> float:
    started = time.perf_counter()
    printed = output(*launcher, "hello.py", env=private_folders(work.parent), cwd=work)
    elapsed = time.perf_counter() - started
    if "hello" not in printed:
        raise Failure(f"the script's output is missing from:\n{printed}")
    return elapsed * 1000
