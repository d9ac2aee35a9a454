"""A batch job, and `sbcast`.

Slurm grants `srun` and `salloc` at once, and looks at batch jobs once a second. Only those outlive the terminal and can
be requeued, as Muster's must. So a warm launch is held against `sbatch`, with `srun` shown beside it.
"""

from collections.abc import Callable
from pathlib import Path

from bench.engines.engine import HOME, Shipping, await_steps
from bench.engines.venv_pack import run_command
from tools import packages
from tools.cluster.slurm import PACKAGES
from tools.shell import Word, join, output, remove

TWO_NODES = ("--nodes=2", "--ntasks-per-node=1")


class Slurm(Shipping):
    kind = "slurm"
    starter = "sbatch"
    carrier = "sbcast"

    def __init__(self, exports: dict[str, str]) -> None:
        super().__init__(exports)
        self._shared = Path(exports["MUSTER_TEST_SHARED_DIR"])
        self._staging = self._shared / "staging"
        self.muster_options = ("--tasks-per-node", "1", "--staging", self._staging)

    @staticmethod
    def install() -> None:
        packages.install(*PACKAGES)

    def is_empty(self) -> bool:
        return not self._slurm("squeue", "--noheader")

    def clear_staging(self) -> None:
        remove(self._staging)

    def run_installed(self, script: str) -> str:
        log = self._shared / "batch.log"
        log.write_text("")
        self._slurm("sbatch", *TWO_NODES, f"--output={log}", "--wrap", join(*_srun(run_command(script))))
        return await_steps(lambda: [log.read_text()])

    def unlike_starters(self) -> dict[str, Callable[[str], str]]:
        return {"srun from a terminal": lambda script: self._slurm(*_srun(run_command(script)))}

    def run_packed(self, archive: Path, script: Path) -> str:
        steps = [join("sbcast", file, f"{HOME}/{file.name}") for file in (archive, script)]
        steps.append(join(*_srun(run_command(script.name, archive.name))))
        return self._slurm("salloc", *TWO_NODES, "sh", "-c", " && ".join(steps))

    def _slurm(self, *command: Word) -> str:
        return output(*command, env=self.exports)


def _srun(command: str) -> list[str]:
    return ["srun", *TWO_NODES, f"--chdir={HOME}", "sh", "-c", command]
