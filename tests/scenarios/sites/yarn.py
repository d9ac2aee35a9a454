from harness import Site, eventually, web_json


class YarnSite(Site):
    def application(self, job):
        return web_json(f"{self.variables['MUSTER_TEST_YARN_WEB']}/ws/v1/cluster/apps/{job['handle']}")["app"]

    def check_ended(self, job, outcome):
        eventually(lambda: self.application(job)["state"] in ("FINISHED", "FAILED", "KILLED"), "the application's end")
        assert self.application(job)["finalStatus"] == {"stopped": "KILLED"}.get(outcome, outcome.upper())
        eventually(lambda: self.application(job)["runningContainers"] <= 0, "the release of the containers")


def open_site(exports):
    return YarnSite.of_cluster(["--on", "yarn"], exports)
