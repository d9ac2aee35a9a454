import os
from pathlib import Path

from harness import Site, eventually

from tools.cluster.spark import state


class SparkSite(Site):
    def application(self, name, among="activeapps"):
        """What the master shows of it, or None."""
        found = [app for app in state(self.variables["MUSTER_TEST_SPARK_WEB"])[among] if app["name"] == name]
        return found[0] if found else None

    def leftovers(self, pattern):
        nodes = self.variables["MUSTER_TEST_NODE_DIRS"].split(os.pathsep)
        return [path for node in nodes for path in Path(node).glob(pattern)]

    def check_ended(self, job, outcome):
        super().check_ended(job, outcome)
        eventually(lambda: self.application(f"muster {job['id']}", "completedapps"), "the application's end")
        assert self.leftovers("work/*/*/muster-*/muster") == []


def open_site(exports):
    return SparkSite.of_cluster(["--on", "spark"], exports)
