import contextlib
import os
from pathlib import Path

from harness import Site, eventually, proc


class SshSite(Site):
    def node(self, number):
        return Path(self.variables["MUSTER_TEST_NODE_DIRS"].split(os.pathsep)[number - 1])

    def processes_on(self, number, word=""):
        """Muster's processes on a node, with this among their arguments."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            words = proc(process.name, "cmdline").decode(errors="replace").split("\0")
            with contextlib.suppress(OSError):
                if "ssh" in words[1:3] and word in words and (process / "root/tmp").samefile(self.node(number) / "tmp"):
                    found.append(int(process.name))
        return found

    def check_idle(self):
        eventually(lambda: not any(map(self.processes_on, (1, 2, 3))), "the end of every process on the hosts")
        assert not [path for number in (1, 2, 3) for path in self.node(number).glob("var/tmp/muster-job-*")]

    def check_ended(self, job, outcome):
        super().check_ended(job, outcome)
        self.check_idle()


def open_site(exports):
    return SshSite.of_cluster(["--on", "ssh"], exports)
