"""What the tests run against. Whatever is missing is installed or started, never skipped."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from tools import pythons
from tools.cluster import Cluster
from tools.paths import BINARY


@pytest.fixture(scope="session")
def binary() -> Path:
    path = Path(os.environ.get("MUSTER_BINARY") or BINARY).resolve()
    if not path.is_file():
        pytest.fail(f"{path} does not exist. Run `./dev build`.", pytrace=False)
    return path


@pytest.fixture(scope="session")
def cluster() -> Iterator[Callable[[str], dict[str, str]]]:
    """Gives what `./dev cluster up KIND` exports. A cluster that is already up is used, and stays up."""
    with ExitStack() as running:
        yield cache(lambda kind: running.enter_context(Cluster(kind.replace("_", "-")).running()))


@pytest.fixture(scope="session")
def tensorflow_python() -> Path:
    """The interpreter of a uv venv with TensorFlow, JAX and the digits."""
    return pythons.tensorflow_python()


@pytest.fixture(scope="session")
def torch_python() -> Path:
    """The interpreter of a conda prefix with PyTorch and the digits."""
    return pythons.torch_python()
