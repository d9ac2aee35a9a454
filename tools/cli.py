"""Builds, tests and measures Muster. Each verb first installs whatever it lacks."""

import argparse
import shlex
from collections.abc import Callable
from pathlib import Path

import bench
from tools import aarch64
from tools.build import build, demo
from tools.cluster import KINDS, Cluster
from tools.lint import lint
from tools.shell import exit_code
from tools.testing import fuzz, test


def main() -> int:
    arguments = vars(_parser().parse_args())
    verb = arguments.pop("verb")
    return exit_code(lambda: verb(**arguments))


def build_for(arch: str | None) -> None:
    build()
    if arch:
        aarch64.binary()


def cluster(action: str, kind: str) -> None:
    if action == "down":
        Cluster(kind).down()
        return
    for name, value in Cluster(kind).up().items():
        print(f"export {name}={shlex.quote(value)}")


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./dev", description=__doc__)
    verbs = parser.add_subparsers(required=True, metavar="VERB")

    def verb(action: Callable[..., None], summary: str, name: str = "") -> argparse.ArgumentParser:
        options = verbs.add_parser(name or action.__name__, help=summary, description=summary)
        options.set_defaults(verb=action)
        return options

    options = verb(demo, "train the MNIST example on two local workers")
    options.add_argument("name", nargs="?", choices=["lab"], help="instead, open the page on five unequal devices")

    options = verb(build_for, "leave build/bin/muster, and .venv with TensorFlow", name="build")
    options.add_argument("--arch", choices=["aarch64"], help="also leave build/bin/muster-ARCH, for such hosts")

    options = verb(test, "run the unit tests, then the scenarios on every engine")
    options.add_argument("name", nargs="?", default="", metavar="FILTER", help="only tests with this in their name")
    options.add_argument("--all", dest="everything", action="store_true", help="add the slow tests and the sanitizers")

    options = verb(fuzz, "run the property tests on new inputs")
    options.add_argument("--seed", type=int, help="repeat an earlier run")
    options.add_argument("--cases", type=count, default=2000, help="inputs for each property (default: %(default)s)")

    options = verb(lint, "run clang-format, clang-tidy, ruff, mypy, Biome and tsc")
    options.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="files or folders (default: all)")

    options = verb(cluster, 'start or stop a real cluster on loopback: eval "$(./dev cluster up yarn)"')
    options.add_argument("action", choices=["up", "down"])
    options.add_argument("kind", choices=KINDS)
    options.epilog = "MUSTER_TEST_CLUSTERS names another state folder, for a second cluster beside the first."

    options = verb(bench.main, "print each figure beside its target, and exit 1 if one is missed", name="bench")
    options.add_argument("name", choices=bench.BENCHMARKS)
    options.add_argument("--rounds", type=count, default=3, help="how often to measure (default: %(default)s)")
    options.add_argument("--only", nargs="+", default=[], metavar="PART", help="only these parts, such as `warm`")
    options.add_argument("--gpus", type=int, choices=(0, 1), default=0, help="run `fit` on a GPU, installing nothing")
    options.add_argument("--json", dest="as_json", action="store_true", help="print the figures as JSON")
    return parser
