"""Seconds from a command to the first training step on both of two workers."""

import re
import time
from collections import defaultdict
from collections.abc import Callable

from bench.testbed import Testbed
from tools.shell import Failure, say

# However many of its multiples are taken, their fractions are evenly spread.
GOLDEN_RATIO = (1 + 5**0.5) / 2


def moments(event: str, printed: str) -> list[float]:
    """When, by their own word, the copies of scripts/first_step.py reached their "first line" or "first step"."""
    return [float(moment) for moment in re.findall(rf"{event} at ([\d.]+)", printed)]


class Stopwatch:
    def __init__(self, bed: Testbed) -> None:
        self._bed = bed
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.seconds_to_first_line: dict[str, list[float]] = defaultdict(list)

    def get_ready(self, case: str) -> None:
        """Clusters act on timers of a second. So a case's runs begin all over that second, and each case's alike."""
        self._bed.settle()
        phase = len(self.seconds[case]) * GOLDEN_RATIO
        time.sleep((phase - time.monotonic()) % 1)

    def time(self, case: str, run: Callable[[], str]) -> None:
        """The workers read the clock themselves, so neither the way their logs travel nor the teardown counts."""
        self.get_ready(case)
        started = time.time()
        printed = run()
        steps = [step for step in moments("first step", printed) if step > started]
        if len(steps) != 2:
            raise Failure(f"{case}: expected a first step from each of two workers, and got:\n{printed}")
        self.record(case, max(steps) - started)
        self.seconds_to_first_line[case].append(max(moments("first line", printed)) - started)

    def record(self, case: str, seconds: float) -> None:
        say(f"{case}: {seconds:.2f} s")
        self.seconds[case].append(seconds)
