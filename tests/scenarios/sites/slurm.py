import subprocess

from harness import Site, eventually


class SlurmSite(Site):
    def slurm(self, *command):
        """Runs one of Slurm's own commands."""
        env = {"PATH": "/usr/bin:/bin", **self.variables}
        return subprocess.run(command, env=env, cwd="/", stdout=subprocess.PIPE, text=True, check=True).stdout.strip()

    def field(self, handle, name):
        return self.slurm("squeue", "--noheader", "--states=all", f"--jobs={handle}", f"--Format={name}:")

    def check_ended(self, job, outcome):
        eventually(lambda: self.field(job["handle"], "State") not in ("RUNNING", "COMPLETING"), "the job's end")
        wanted = {"succeeded": "COMPLETED", "failed": "FAILED", "stopped": "CANCELLED"}[outcome]
        assert self.field(job["handle"], "State") == wanted


def open_site(exports):
    return SlurmSite.of_cluster(["--on", "slurm", "--staging", f"{exports['MUSTER_TEST_SHARED_DIR']}/staging"], exports)
