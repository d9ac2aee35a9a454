"""Muster against each engine's own ways to start a script, with its environment installed and without."""

import shutil
import statistics
from functools import partial
from pathlib import Path

from bench import client
from bench.engines import venv_pack
from bench.engines.engine import HOME, Engine, Shipping
from bench.engines.mesos import Mesos
from bench.engines.slurm import Slurm
from bench.engines.spark import Spark
from bench.engines.ssh import Ssh
from bench.engines.yarn import Yarn
from bench.environments import SCRIPTS, read_through, size_figure, tensorflow_venv
from bench.figures import Figure, median, under
from bench.stopwatch import Stopwatch
from tools.shell import remove

ENGINES: dict[str, type[Engine]] = {engine.kind: engine for engine in (Ssh, Slurm, Mesos, Spark, Yarn)}
CASES = ("cold", "warm")
PARTS = (*ENGINES, *CASES)


def _install_engines() -> None:
    """One after the other, as they all use apt."""
    for engine in ENGINES.values():
        engine.install()


DOWNLOADS = (tensorflow_venv, venv_pack.program, _install_engines)

MOST_ADDED_SECONDS = 0.5
LEAST_COLD_SPEED = 2


def measure(rounds: int, *only: str) -> list[Figure]:
    venv = tensorflow_venv()
    cases = chosen(CASES, only)
    figures = [size_figure(venv)]
    for kind in chosen(tuple(ENGINES), only):
        if "warm" not in cases and not issubclass(ENGINES[kind], Shipping):
            continue
        with ENGINES[kind].running() as engine:
            race = Race(engine, venv, SCRIPTS / "first_step.py")
            if "cold" in cases and isinstance(engine, Shipping):
                figures += judge_cold(kind, *race.cold(engine, rounds))
            if "warm" in cases:
                *unlike, own, muster = race.warm(rounds)
                figures += [*unlike, *judge_warm(kind, own, muster), race.added_before_first_line(own, muster)]
    return figures


def chosen(among: tuple[str, ...], only: tuple[str, ...]) -> tuple[str, ...]:
    """Those that `only` names, or all if it names none."""
    return tuple(part for part in among if part in only) or among


def judge_warm(kind: str, engine: Figure, muster: Figure) -> list[Figure]:
    added = Figure(f"{kind}: added by Muster, warm", muster.value - engine.value, "s")
    return [engine, muster, under(MOST_ADDED_SECONDS, added)]


def judge_cold(kind: str, peer: Figure, muster: Figure) -> list[Figure]:
    speed = peer.value / muster.value
    target = f"{LEAST_COLD_SPEED} or more"
    return [peer, muster, Figure(f"{kind}: Muster's speed, cold", speed, "x", target, speed >= LEAST_COLD_SPEED)]


class Race:
    """The two sides run in turns, so that a machine that drifts treats them alike."""

    def __init__(self, engine: Engine, venv: Path, script: Path) -> None:
        self._engine, self._venv = engine, venv
        self._script = Path(shutil.copy(script, engine.work))
        self._watch = Stopwatch(engine)
        self._run_muster = partial(client.run, engine, venv, script.name, engine.muster_options)
        read_through(venv)
        venv_pack.lend_python(engine, venv)

    def cold(self, engine: Shipping, rounds: int) -> list[Figure]:
        archive = engine.client / f"environment.{engine.archive_format}"

        def run_peer() -> str:
            venv_pack.pack(self._venv, archive)
            return engine.run_packed(archive, self._script)

        peer, muster = f"{engine.kind}: venv-pack and {engine.carrier}, cold", f"{engine.kind}: Muster, cold"
        for _ in range(rounds):
            self._clear_homes()
            self._watch.time(peer, run_peer)
            remove(archive)
            client.forget_everything(engine)
            self._watch.time(muster, self._run_muster)
        return self._medians(peer, muster)

    def warm(self, rounds: int) -> list[Figure]:
        engine = self._engine
        self._install()
        starters = engine.unlike_starters() | {engine.starter: engine.run_installed}
        runs = {f"{engine.kind}: {name}, installed": partial(run, self._script.name) for name, run in starters.items()}
        runs[f"{engine.kind}: Muster, warm"] = self._run_muster
        for run in runs.values():
            engine.settle()
            run()
        for _ in range(rounds * engine.warm_runs_per_round):
            for case, run in runs.items():
                self._watch.time(case, run)
        return self._medians(*runs)

    def added_before_first_line(self, own: Figure, muster: Figure) -> Figure:
        """Steadier than the whole, in which the import of TensorFlow varies by more than Muster adds."""
        theirs, ours = (statistics.median(self._watch.seconds_to_first_line[side.name]) for side in (own, muster))
        return Figure(f"{self._engine.kind}: added before the script's first line", ours - theirs, "s")

    def _clear_homes(self) -> None:
        self._engine.clear_sandboxes()
        for home in self._engine.on_nodes(HOME):
            remove(home)
            home.mkdir()

    def _install(self) -> None:
        self._clear_homes()
        archive = self._engine.client / "environment.tar"
        venv_pack.pack(self._venv, archive)
        for home in self._engine.on_nodes(HOME):
            venv_pack.unpack(archive, home)
            shutil.copy(self._script, home)
        remove(archive)

    def _medians(self, *cases: str) -> list[Figure]:
        return [median(case, self._watch.seconds[case], "s") for case in cases]
