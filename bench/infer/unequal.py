"""Five SSH hosts in network namespaces. Three are a tenth as fast as the others, and one of those is far away."""

import re
import shlex
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from bench.figures import Figure, median, under
from bench.infer import serving
from bench.infer.mapping import model_workers
from bench.infer.workbench import INFER_SCRIPTS, Workbench
from bench.testbed import Testbed, wait_for
from tools import throttle
from tools.shell import Failure

IMAGES = 60_000
COPIES = 3
DELAY_SECONDS = 0.025  # Each way.
PERIOD_SECONDS = 0.1

# The part of each period in which a host's worker runs. Never more than two do, and the client needs a share too.
TURNS = {
    "node-1": (0.0, 0.6),
    "node-2": (0.4, 1.0),
    "node-3": (0.0, 0.06),
    "node-4": (0.1, 0.16),
    "node-5": (0.2, 0.26),
}
TENTH = {"node-5": (0.0, 0.1)}


class Lab(Testbed):
    kind = "five-ssh"

    def __init__(self, exports: dict[str, str]) -> None:
        super().__init__(exports)
        self.enter = shlex.split(exports["MUSTER_TEST_SSH_SWITCH"])
        self._switch = self.enter[self.enter.index("--target") + 1]

    def throttled(self, turns: throttle.Turns) -> AbstractContextManager[None]:
        def find(host: str) -> int | None:
            network = Path(f"/proc/{self._switch}/root/run/netns/{host}")
            return next((int(process.name) for process in model_workers(network)), None)

        return throttle.throttled(turns, PERIOD_SECONDS, find)


def in_lab(measure: Callable[[Workbench, Lab, int], list[Figure]], bench: Workbench, rounds: int) -> list[Figure]:
    with Lab.running() as lab:
        bench.variables["XDG_CONFIG_HOME"] = lab.exports["XDG_CONFIG_HOME"]
        delay = [sys.executable, str(INFER_SCRIPTS / "delay_link.py"), "switch", "port-5", str(DELAY_SECONDS)]
        with bench.running([*lab.enter, *delay]) as link:
            next(iter(link.stdout or ()))
            return measure(bench, lab, rounds)


def maps(bench: Workbench, lab: Lab, rounds: int) -> list[Figure]:
    def run(*options: str) -> tuple[float, list[float]]:
        """The seconds from the first device's being ready to the last row, and each one's rows a second while busy."""
        command = bench.muster("map", *_on(*TURNS), "cnn", *["images.npy"] * COPIES, "-o", "out.npy", "--timings")
        with lab.throttled(TURNS), bench.running([*command, *options]) as child:
            code = child.wait()
        printed = (bench.folder / "log").read_text()
        if code != 0:
            raise Failure(printed)
        bench.check("out.npy", "cnn")
        devices = re.findall(r"^worker-\d +\S+ +(\d+) +\S+ +\d+ +([\d.]+)s +([\d.]+)s", printed, re.MULTILINE)
        speeds = [int(rows) / (float(prepare) + float(model)) for rows, prepare, model in devices]
        return float(re.findall(r"^map .* ([\d.]+)s$", printed, re.MULTILINE)[0]), speeds

    bench.output(bench.muster("map", *_on(*TURNS), "cnn", "images.npy", "-o", "out.npy", "--policy", "round-robin"))
    runs = [run() for _ in range(rounds)]
    fastest = median("Five hosts: fastest", [seconds for seconds, _ in runs], "s")
    ideal = median("Five hosts: ideal, all busy throughout", [COPIES * IMAGES / sum(each) for _, each in runs], "s")
    in_turn = Figure("Five hosts: round-robin", run("--policy", "round-robin")[0], "s")
    return [
        median("A slow host's speed, of a fast one's", [each[2] / each[0] for _, each in runs], "x"),
        ideal,
        fastest,
        in_turn,
        under(1.1, Figure("fastest, over the ideal", fastest.value / ideal.value, "x")),
        under(0.5, Figure("fastest, over round-robin", fastest.value / in_turn.value, "x")),
    ]


def tails(bench: Workbench, lab: Lab, rounds: int) -> list[Figure]:
    def slowest(*hosts: str) -> dict[int, float]:
        with serving.serving(bench, bench.muster("serve", *_on(*hosts), "cnn", "--listen", "0")) as url:
            metrics = url[: url.index("/v1/")] + "/metrics"
            wait_for("the devices", lambda: len(re.findall(r"device_up.* 1", serving.get(metrics))) == len(hosts))
            with lab.throttled(TENTH) if len(hosts) > 1 else nullcontext():
                return {clients: serving.load(bench, url, clients).p99_ms for clients in (1, 32)}

    runs = [(slowest("node-1"), slowest("node-1", *TENTH)) for _ in range(rounds)]
    figures = []
    for clients in (1, 32):
        name = f"serve's 99th percentile, {clients} at once"
        alone = median(f"{name}: a fast host", [run[0][clients] for run in runs], "ms")
        both = median(f"{name}: and a slow one", [run[1][clients] for run in runs], "ms")
        figures += [alone, both, under(1.1, Figure(f"{name}: their ratio", both.value / alone.value, "x"))]
    return figures


def _on(*hosts: str) -> list[str]:
    return ["--on", "ssh", "--hosts", ",".join(hosts), "--cpus", "1"]
