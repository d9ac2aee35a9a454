"""What the tests run against. Whatever is missing is installed or started, never skipped."""

import os
from collections.abc import Iterator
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
def yarn_cluster() -> Iterator[dict[str, str]]:
    """The variables that `./dev cluster up yarn` exports. A cluster that is already up is used, and stays up."""
    with Cluster("yarn").running() as exports:
        yield exports


@pytest.fixture(scope="session")
def tensorflow_python() -> Path:
    """The interpreter of a uv venv with TensorFlow, JAX and the digits."""
    return pythons.tensorflow_python()


@pytest.fixture(scope="session")
def torch_python() -> Path:
    """The interpreter of a conda prefix with PyTorch and the digits."""
    return pythons.torch_python()
