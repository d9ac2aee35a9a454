"""Seconds from the command to the first training step on both of two YARN workers."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench import client, floor
from bench.environments import SCRIPTS, SMALL_PACKAGE, pip, read_through, size_figure, small_wheel, tensorflow_venv
from bench.figures import Figure, median
from bench.peer import Skein, skein_venv
from bench.stopwatch import Stopwatch
from bench.testbed import YarnTestbed
from tools.cluster import hadoop
from tools.shell import output

DOWNLOADS = (hadoop.jars, tensorflow_venv, small_wheel, skein_venv)

DIRECT = "The script started directly, two at once"
ROUNDS = "YARN's two allocation rounds"
SKEIN_DOCUMENTED = "Skein as documented"
SKEIN_COLD = "Skein at its best, cold"
SKEIN_WARM = "Skein at its best, warm"
COLD = "Muster, cold"
WARM = "Muster, warm"
EDITED = "Muster, script edited"
INSTALLED = "Muster, one package installed"

# How many times as fast as which of Skein's cases. Skein sends the script every time, and packs again for any package.
TARGETS = (
    (COLD, 1.5, SKEIN_COLD),
    (COLD, 2, SKEIN_DOCUMENTED),
    (WARM, 2, SKEIN_WARM),
    (EDITED, 2, SKEIN_WARM),
    (INSTALLED, 4, SKEIN_COLD),
)
NEAR_FLOOR_SECONDS = 0.5
# A heartbeat's phase moves a run by up to a second, which weighs most on the short cases.
SHORT_RUNS_PER_ROUND = 3


def measure(rounds: int) -> list[Figure]:
    venv = tensorflow_venv()
    with YarnTestbed.running() as bed:
        race = Race(bed, venv)
        with race.skein.driver():
            race.warm_up()
            # In turns, so that a machine that drifts treats all alike.
            for _ in range(rounds):
                race.time_floor()
                race.time_skein()
                race.time_muster()
    return [size_figure(venv), *judge(race.watch.seconds)]


def judge(seconds: dict[str, list[float]]) -> list[Figure]:
    times = {case: median(case, samples, "s") for case, samples in seconds.items()}
    least = Figure("The floor: the script and the two rounds", times[DIRECT].value + times[ROUNDS].value, "s")
    near_floor = least.value + NEAR_FLOOR_SECONDS
    figures = [*times.values(), least]
    for case, factor, peer in TARGETS:
        speed = times[peer].value / times[case].value
        target = f"{factor} or more, or a time within {near_floor:.2f} s"
        met = speed >= factor or times[case].value <= near_floor
        figures.append(Figure(f"{case}, against {peer}", speed, "x", target, met))
    return figures


class Race:
    def __init__(self, bed: YarnTestbed, venv: Path) -> None:
        self._bed, self._venv = bed, venv
        self._script = Path(shutil.copy(SCRIPTS / "first_step.py", bed.work))
        self.skein = Skein(bed, venv, self._script)
        self.watch = Stopwatch(bed)

    def warm_up(self) -> None:
        """Nobody should pay for the venv's first reading from disk, or for the warming of Hadoop's JVMs."""
        pip(self._venv, "uninstall", SMALL_PACKAGE)
        read_through(self._venv)
        self._run_directly()
        floor.two_rounds(self._bed)
        with self.skein.python_on_nodes():
            self.skein.run_cold()
        client.run(self._bed, self._venv, self._script.name)

    def time_floor(self) -> None:
        for _ in range(SHORT_RUNS_PER_ROUND):
            self.watch.time(DIRECT, self._run_directly)
            self.watch.get_ready(ROUNDS)
            self.watch.record(ROUNDS, floor.two_rounds(self._bed))

    def time_skein(self) -> None:
        with self.skein.python_on_nodes():
            self.watch.time(SKEIN_DOCUMENTED, self.skein.run_as_documented)
        with self.skein.python_on_nodes():
            self.watch.time(SKEIN_COLD, self.skein.run_cold)
            self.skein.install_on_nodes()
            for _ in range(SHORT_RUNS_PER_ROUND):
                self.watch.time(SKEIN_WARM, self.skein.run_warm)

    def time_muster(self) -> None:
        run = partial(client.run, self._bed, self._venv, self._script.name)
        client.forget_everything(self._bed)
        self.watch.time(COLD, run)
        for _ in range(SHORT_RUNS_PER_ROUND):
            self.watch.time(WARM, run)
            self._script.write_text(f"{self._script.read_text()}# edited\n")
            self.watch.time(EDITED, run)
        pip(self._venv, "install", "--no-index", small_wheel())
        self.watch.time(INSTALLED, run)
        pip(self._venv, "uninstall", SMALL_PACKAGE)

    def _run_directly(self) -> str:
        with ThreadPoolExecutor() as pool:
            return "".join(pool.map(output, [self._venv / "bin/python"] * 2, [self._script] * 2))
