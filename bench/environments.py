"""What the benchmarks ship."""

import shutil
import sys
from pathlib import Path

from bench.figures import Figure
from tools.cache import cached
from tools.pythons import uv
from tools.shell import output

SCRIPTS = Path(__file__).parent / "scripts"
SMALL_PACKAGE = "tqdm"


def cached_venv(name: str, python: str, *requirements: str) -> Path:
    def install(venv: Path) -> None:
        output(uv(), "venv", "--no-project", "--python", python, venv)
        pip(venv, "install", *requirements)

    return cached(name, " ".join([python, *requirements]), install)


def pip(venv: Path, *arguments: str | Path) -> None:
    """Leaves the venv as pip would: with files of its own, and bytecode."""
    options = {"UV_LINK_MODE": "copy", "UV_COMPILE_BYTECODE": "1", "UV_NO_CONFIG": "1"}
    output(uv(), "pip", *arguments, "--python", venv / "bin/python", env=options)


def tensorflow_venv() -> Path:
    """Not .venv, because the launch benchmark installs into it."""
    return cached_venv("bench-tensorflow", "3.14", "tensorflow-cpu", "numpy<2.6")


def small_wheel() -> Path:
    def download(folder: Path) -> None:
        output(sys.executable, "-m", "pip", "download", "--no-deps", "--dest", folder, SMALL_PACKAGE)

    return next(cached("bench-wheel", SMALL_PACKAGE, download).glob("*.whl"))


def copy_base_python(venv: Path, destination: Path) -> None:
    """For the peers, none of which ships an interpreter."""
    shutil.copytree((venv / "bin/python").resolve().parent.parent, destination, symlinks=True)


def read_through(folder: Path) -> None:
    """So that nobody pays for its first reading from disk."""
    output("tar", "--create", "--file", "/dev/zero", "-C", folder, ".")


def size_figure(venv: Path) -> Figure:
    size = size_of(venv) / 1e9
    return Figure("The venv", size, "GB", "1.5 GB or more", size >= 1.5)


def size_of(folder: Path) -> int:
    return sum((parent / name).lstat().st_size for parent, _, names in folder.walk() for name in names)
