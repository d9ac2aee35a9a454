"""The half of `./dev bench` that runs inside the network namespace."""

import signal
import sys

from bench import BENCHMARKS, figures
from tools.shell import exit_code, run


def measure(name: str, rounds: str, style: str, *only: str) -> None:
    run("ip", "link", "set", "lo", "up")
    # Slurm resolves no address on a machine that has only 127.0.0.1.
    run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    figures.report(BENCHMARKS[name].measure(int(rounds), *only), style == "json")


# So that the cluster is taken down however we are stopped.
for stop in (signal.SIGHUP, signal.SIGTERM):
    signal.signal(stop, signal.default_int_handler)
sys.exit(exit_code(lambda: measure(*sys.argv[1:])))
