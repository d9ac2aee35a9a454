"""A cluster that the benchmark has to itself."""

import getpass
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self

from tools.cluster import Cluster, yarn
from tools.cluster.hadoop.web import call
from tools.paths import CACHE
from tools.shell import Failure, locked, say


class Testbed:
    kind: ClassVar[str]

    def __init__(self, exports: dict[str, str]) -> None:
        self.exports = exports
        self.client = Path(exports["MUSTER_TEST_CLIENT_DIR"])
        self.nodes = [Path(node) for node in exports["MUSTER_TEST_NODE_DIRS"].split(os.pathsep)]
        self.work = self.client / "work"
        self.work.mkdir()

    @classmethod
    @contextmanager
    def running(cls) -> Iterator[Self]:
        home = CACHE / "bench-clusters"
        with locked(home):
            cluster = Cluster(cls.kind, home)
            cluster.down()  # One left by a killed benchmark lives in another network namespace.
            with cluster.running() as exports:
                yield cls(exports)

    def on_nodes(self, path: str) -> list[Path]:
        """Where each node keeps what it knows as `path`, which is below /tmp or /var/tmp."""
        return [node / path.lstrip("/") for node in self.nodes]

    def is_empty(self) -> bool:
        """Whether the cluster has taken back all that it gave to the last run."""
        return True

    def clear_staging(self) -> None:
        """For an engine on which Muster's staging is not among the client's own folders."""

    def settle(self) -> None:
        """Waits out the last run's tasks, writes and deletions, so that the next one does not pay for them."""
        wait_for(f"{self.kind} to empty", self.is_empty)
        os.sync()
        if not any(_is_idle() for _ in range(30)):
            say("the machine stays busy, which will show in the figures")


class YarnTestbed(Testbed):
    kind = "yarn"

    def __init__(self, exports: dict[str, str]) -> None:
        super().__init__(exports)
        # YARN is slow to offer a labelled node to a job that names no label.
        for node in yarn.node_ids(exports["MUSTER_TEST_YARN_WEB"]):
            self.yarn(f"nodes/{node}/replace-labels", "POST")

    def yarn(self, path: str, method: str = "GET", body: object = None) -> Any:
        return call(f"{self.exports['MUSTER_TEST_YARN_WEB']}/ws/v1/cluster/{path}", method, body)

    def is_empty(self) -> bool:
        return not self.yarn("metrics")["clusterMetrics"]["containersAllocated"]

    def clear_staging(self) -> None:
        staging = f"{self.exports['MUSTER_TEST_HDFS_WEB']}/webhdfs/v1/user/{getpass.getuser()}/.muster"
        call(staging, "DELETE", op="DELETE", recursive="true")


def wait_for(what: str, done: Callable[[], object], interval: float = 0.25) -> None:
    deadline = time.monotonic() + 300
    while not done():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(interval)


def _is_idle() -> bool:
    """Whether less than a quarter of one core is at work during the next half second."""

    def busy_seconds() -> float:
        user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
        return (user + nice + system) / os.sysconf("SC_CLK_TCK")

    before = busy_seconds()
    time.sleep(0.5)
    return busy_seconds() - before < 0.5 / 4
