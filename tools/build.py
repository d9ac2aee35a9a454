"""`./dev build` and `./dev demo`."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tools import lab, packages
from tools.paths import BINARY, ROOT
from tools.pythons import tensorflow_python
from tools.shell import output, require, run


def configure(preset: str, *settings: str) -> None:
    packages.install(*packages.BUILD)
    require("npm", "Node.js 26")
    output(require("cmake", "CMake 4.4"), "--preset", preset, *settings)


def compile_preset(preset: str, target: str = "all", *settings: str) -> None:
    configure(preset, *settings)
    # Standard output is kept for what the verb itself has to say.
    run("cmake", "--build", "--preset", preset, "--target", target, stdout=sys.stderr)


def build(*downloads: Callable[[], object], target: str = "muster") -> None:
    """Compiles `target` while .venv and the other `downloads` arrive."""
    with ThreadPoolExecutor() as pool:
        arriving = [pool.submit(download) for download in (tensorflow_python, *downloads)]
        compile_preset("default", target)
        for download in arriving:
            download.result()


def demo(name: str | None) -> None:
    build()
    if name == "lab":
        return lab.demo()
    run(BINARY, "run", "--workers", "2", "--python", tensorflow_python(), "mnist.py", cwd=ROOT / "examples")
