"""What the benchmark needs of an engine. Each `run_` method runs one worker on each of two nodes, without Muster, and
returns what they printed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

from bench.stopwatch import moments
from bench.testbed import Testbed, wait_for
from tools.shell import Word

# On each node, for the script and its environment.
HOME = "/var/tmp/own"

# Two workers of this size do not fit on one node, so every run has the same two nodes and fills both caches.
MEGABYTES = 5 * 1024
ONE_PER_NODE = ("--memory", f"{MEGABYTES}M")


class Engine(Testbed, ABC):
    starter: ClassVar[str]  # The engine's own way to start a script.
    warm_runs_per_round: ClassVar[int] = 2
    muster_options: Sequence[Word] = ()

    @staticmethod
    @abstractmethod
    def install() -> None:
        """Downloads what the cluster and its peer need, while there is a network."""

    @abstractmethod
    def run_installed(self, script: str) -> str:
        """The script and its environment are in HOME."""

    def unlike_starters(self) -> dict[str, Callable[[str], str]]:
        """Quicker ways than `run_installed` that do less than Muster must. They are shown, and set no target."""
        return {}

    def clear_sandboxes(self) -> None:
        """For an engine that keeps what its tasks have unpacked."""


class Shipping(Engine):
    """An engine with a documented way to get an environment to its nodes."""

    carrier: ClassVar[str]
    archive_format: ClassVar[str] = "tar"

    @abstractmethod
    def run_packed(self, archive: Path, script: Path) -> str:
        """The nodes have an interpreter, and an empty HOME."""


def await_steps(outputs: Callable[[], list[str]]) -> str:
    """For workers that write to files, and whose end the engine would be slow to report."""
    wait_for("two first steps", lambda: len(moments("first step", "".join(outputs()))) == 2)
    return "".join(outputs())
