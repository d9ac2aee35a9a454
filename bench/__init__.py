"""`./dev bench`: Muster beside its peers and its targets."""

import getpass
import os
import sys
from collections.abc import Callable
from typing import NamedTuple

from bench import engines, fit, image, infer, launch, local, memory, web
from bench.figures import Figure, report
from tools import packages
from tools.build import build
from tools.paths import ROOT
from tools.shell import Failure, unshare


class Benchmark(NamedTuple):
    downloads: tuple[Callable[[], object], ...]
    measure: Callable[..., list[Figure]]  # Takes the rounds, and then the parts that were chosen.
    parts: tuple[str, ...] = ()


BENCHMARKS = {
    "engines": Benchmark(engines.DOWNLOADS, engines.measure, engines.PARTS),
    "fit": Benchmark(fit.DOWNLOADS, fit.measure, fit.PARTS),
    "image": Benchmark(image.DOWNLOADS, image.measure),
    "infer": Benchmark(infer.DOWNLOADS, infer.measure, infer.PARTS),
    "launch": Benchmark(launch.DOWNLOADS, launch.measure),
    "local": Benchmark((), local.measure),
    "memory": Benchmark(memory.DOWNLOADS, memory.measure),
    "web": Benchmark(web.DOWNLOADS, web.measure, web.PARTS),
}

# The other variables stay behind: proxies above all, and whatever tunes Python, Java or Muster.
KEPT_VARIABLES = ("HOME", "LANG", "PATH", "XDG_CACHE_HOME")


def main(name: str, rounds: int, as_json: bool, only: list[str], gpus: int) -> None:
    """Installs what the benchmark needs, then becomes `python -m bench` in a network namespace of its own."""
    parts = BENCHMARKS[name].parts
    if unknown := [part for part in only if part not in parts]:
        raise Failure(f"`{name}` has no part `{unknown[0]}`. It has: {', '.join(parts) or 'none'}.")
    if gpus:
        if name != "fit":
            raise Failure("only `fit` runs on a GPU.")
        # Such a machine may have no network and no compiler, so this takes the binary and the frameworks as they are.
        return report(fit.measure(rounds, *only, gpu=True), as_json)
    packages.install(*packages.BUILD, *packages.TEST)
    build(*BENCHMARKS[name].downloads)
    env = {key: os.environ[key] for key in KEPT_VARIABLES if key in os.environ} | {"USER": getpass.getuser()}
    style = "json" if as_json else "table"
    command = [*unshare("--net"), sys.executable, "-m", "bench", name, str(rounds), style, *only]
    os.chdir(ROOT)
    os.execvpe(command[0], command, env)
