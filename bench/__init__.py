"""`./dev bench`: Muster beside its peers and its targets."""

import getpass
import os
import sys
from collections.abc import Callable
from typing import NamedTuple

from bench import launch, local, memory
from bench.figures import Figure
from tools import packages
from tools.build import build
from tools.paths import ROOT
from tools.shell import unshare


class Benchmark(NamedTuple):
    downloads: tuple[Callable[[], object], ...]
    measure: Callable[[int], list[Figure]]


BENCHMARKS = {
    "launch": Benchmark(launch.DOWNLOADS, launch.measure),
    "local": Benchmark((), local.measure),
    "memory": Benchmark(memory.DOWNLOADS, memory.measure),
}

# The other variables stay behind: proxies above all, and whatever tunes Python, Java or Muster.
KEPT_VARIABLES = ("HOME", "LANG", "PATH", "XDG_CACHE_HOME")


def main(name: str, rounds: int, as_json: bool) -> None:
    """Installs what the benchmark needs, then becomes `python -m bench` in a network namespace of its own."""
    packages.install(*packages.BUILD, *packages.TEST)
    build(*BENCHMARKS[name].downloads)
    env = {key: os.environ[key] for key in KEPT_VARIABLES if key in os.environ} | {"USER": getpass.getuser()}
    command = [*unshare("--net"), sys.executable, "-m", "bench", name, str(rounds), "json" if as_json else "table"]
    os.chdir(ROOT)
    os.execvpe(command[0], command, env)
