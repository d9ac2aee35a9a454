from harness import Site, eventually

from tools.cluster.mesos import read


class MesosSite(Site):
    def page(self, name):
        return read(self.variables["MESOS_MASTER"], f"/master/{name}")

    def framework(self, job, among="frameworks"):
        """What the master shows of the job, or None."""
        found = self.page(f"frameworks?framework_id={job['handle'].partition('/')[2]}")[among]
        return found[0] if found else None

    def check_ended(self, job, outcome):
        super().check_ended(job, outcome)
        assert self.framework(job) is None
        assert eventually(lambda: self.framework(job, "completed_frameworks"), "the teardown")["tasks"] == []


def open_site(exports):
    return MesosSite.of_cluster(["--on", "mesos"], exports)
