"""`./dev test` and `./dev fuzz`."""

import random
from pathlib import Path

from tools import browser, packages
from tools.build import build, compile_preset
from tools.cluster import hadoop
from tools.paths import ROOT, VENV
from tools.pythons import torch_python
from tools.shell import Failure, output, run, say

PYTEST_FOUND_NOTHING = 5

# The sanitized binary is too large to send to nodes in test after test. Their unit tests cover the engines. It also
# needs libraries that an image lacks.
NO_CLUSTER = "not (ssh or yarn or hdfs or slurm or mesos or spark or architectures or image_reaches_the_planner)"


def test(name: str, everything: bool) -> None:
    """Runs the tests whose names hold `name`."""
    packages.install(*packages.BUILD, *packages.TEST)
    build(hadoop.jars, torch_python, browser.chromium, browser.python, target="all")
    if everything:
        compile_preset("sanitize")
        _unit_tests("sanitize", name)
        # By default it holds on to 256 MB of freed memory, which tests of memory would count.
        sanitized = {"MUSTER_BINARY": str(ROOT / "build-sanitize/bin/muster"), "ASAN_OPTIONS": "quarantine_size_mb=16"}
        _pytest(name, "-k", f"({name}) and {NO_CLUSTER}" if name else NO_CLUSTER, "-m", "not slow", env=sanitized)
    _unit_tests("default", name)
    _pytest(name, "-k", name, "-m", "" if everything else "not slow")


def fuzz(seed: int | None, cases: int) -> None:
    compile_preset("default")
    seed = random.getrandbits(63) if seed is None else seed
    say(f"seed {seed}; repeat this run with `./dev fuzz --seed {seed} --cases {cases}`")
    # Not through ctest, which fixes the seed.
    for program in _unit_test_programs("Property"):
        run(program, "--gtest_filter=*Property*", env={"RC_PARAMS": f"seed={seed} max_success={cases}"})


def _unit_tests(preset: str, name: str) -> None:
    run("ctest", "--preset", preset, "--parallel", env={"GTEST_FILTER": f"*{name}*"})


def _unit_test_programs(name: str) -> list[Path]:
    """The programs that have a test whose name holds `name`. They list each test indented under its suite."""
    programs = sorted(ROOT.glob("build/tests/*_test"))
    return [path for path in programs if "\n  " in output(path, "--gtest_list_tests", f"--gtest_filter=*{name}*")]


def _pytest(name: str, *selection: str, env: dict[str, str] | None = None) -> None:
    code = run(VENV / "bin/python", "-m", "pytest", *selection, env=env, accept=(0, PYTEST_FOUND_NOTHING))
    if code == PYTEST_FOUND_NOTHING and not (name and _unit_test_programs(name)):
        raise Failure(f"no test has `{name}` in its name. Slow tests need `--all`.")
