"""YARN's two allocation rounds, with an ApplicationMaster that costs nothing. The cold case is in launch.py."""

from bench import floor
from bench.engines.engine import HOME, MEGABYTES, ONE_PER_NODE, Engine, await_steps
from bench.engines.venv_pack import run_command
from bench.testbed import YarnTestbed
from tools.cluster import hadoop


class Yarn(YarnTestbed, Engine):
    starter = "two allocation rounds"
    warm_runs_per_round = 4  # The phase of the heartbeats moves each run by up to a second.
    muster_options = ONE_PER_NODE

    @staticmethod
    def install() -> None:
        hadoop.jars()

    def run_installed(self, script: str) -> str:
        with floor.applications(self) as (master, *workers):
            floor.start(self, [master])
            floor.start(self, workers, f"cd {HOME} && {run_command(script)}", MEGABYTES)
            return await_steps(lambda: floor.outputs(self, *workers))
