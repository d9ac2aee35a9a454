"""Asks `muster fit-plan` for a plan. The types mirror src/fit/graph.hpp, and protocol.hpp is the other end."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn

RUN, SWAP_OUT, DROP, SWAP_IN = range(4)
Actions = list[tuple[int, int]]

SAMPLE_SIZE = 16 << 20  # Of the transfers that are timed.

# An operation's time is the least of a few trials, since the first ones fault their pages in. They end once they
# have taken long, when that is lost in the rest.
TRIALS = 5
LONG_SECONDS = 0.03

LinkFigures = tuple[float, float, float, float]  # The last fields of Measurements.


@dataclass
class Buffer:
    size: int
    pinned: bool = False
    result: bool = False


@dataclass
class Operation:
    name: str
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    after: list[int] = field(default_factory=list)
    scratch: int = 0
    repeatable: bool = False


@dataclass
class Graph:
    buffers: list[Buffer] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)

    def add_buffer(self, size: int) -> int:
        self.buffers.append(Buffer(size))
        return len(self.buffers) - 1


@dataclass
class Measurements:
    seconds: list[float]
    scratch: list[int]
    out_speed: float
    in_speed: float
    latency: float
    burden: float


@dataclass
class Request:
    graph: Graph
    machine: str  # All else that the measurements depend on.
    resident: int
    held: int
    gpu_free: int | None
    headroom_percent: int
    pooled: bool = False
    budget: int = 0
    measurements: Measurements | None = None
    proposal: Actions | None = None


@dataclass
class Plan:
    actions: Actions
    gates: list[int]
    peak: int
    seconds: float


_budget = 0


def refuse(message: str, hint: str) -> NoReturn:
    """Ends the script, past any `except Exception` that would carry on unplanned."""
    raise SystemExit(f"muster: {message}\n{hint}")


def refuse_too_large(operation: str) -> NoReturn:
    refuse(
        f"the step cannot fit in the device's memory: `{operation}` runs out of it even alone",
        "No budget works here. Use a smaller batch.",
    )


def plan(request: Request, measure: Callable[[], Measurements]) -> Plan:
    global _budget
    while True:
        request.budget = _budget
        command = [os.environ["MUSTER_FIT_BINARY"], "fit-plan"]
        done = subprocess.run(command, input=json.dumps(request, default=vars), capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stderr.strip() or f"muster: the planner ended with status {done.returncode}")
        reply = json.loads(done.stdout)
        _budget = reply["budget"]
        if "actions" in reply:
            print(reply["summary"], end="", file=sys.stderr, flush=True)
            actions = [(kind, subject) for kind, subject in reply["actions"]]
            return Plan(actions, reply["gates"], reply["peak"], reply["seconds"])
        request.measurements = measure()
