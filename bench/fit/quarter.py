"""One model, trained plainly, with its activations cut to a quarter, and by each peer."""

import math
import re
import statistics
from collections.abc import Callable
from contextlib import ExitStack, suppress

from bench.figures import Figure, under
from bench.fit.contender import MEBIBYTE, Case, Contender
from tools.shell import Failure, say

FRACTIONS = (0.05, 0.15, 0.3)
LIMIT_PERCENT = 10
ROOMY = 16  # TFLMS has no budget, and this many of ours hold whatever it does.
ROUNDING_PERCENT = 0.01


def measure(case: Case, rounds: int) -> list[Figure]:
    with ExitStack() as running:
        enter = running.enter_context
        plain = enter(Contender(case))
        fixed = 2 * plain.ask("weight_bytes") / MEBIBYTE  # With their gradients.
        quarter = int(fixed + (plain.peak - fixed) / 4)
        budget, ours = _start_ours(case, quarter, enter)
        level = ours
        peers = _start_peers(case, budget, enter)
        # If no peer comes down that far, we meet the leanest at its peak.
        mark = max(budget, math.ceil(min(peer.peak for peer in peers.values())))
        if mark > budget:
            level = enter(Contender(case, fit=mark))
        contenders = list(dict.fromkeys([plain, ours, level, *peers.values()]))
        for _ in range(2 * rounds + 1):
            for contender in contenders:
                contender.step()
            contenders.reverse()
        results = [[*one.losses, one.ask("moved")] for one in (ours, plain)]
        ours.measure_peak()

    def slowdown(contender: Contender) -> float:
        return 100 * (statistics.median(a / b for a, b in zip(contender.seconds, plain.seconds, strict=True)) - 1)

    drift = max(abs(found / expected - 1) for found, expected in zip(*results, strict=True))
    figures = [
        Figure("plain step", statistics.median(plain.seconds), "s"),
        Figure("plain peak", plain.peak, "M"),
        Figure("plain, until the first step is done", plain.first_step, "s"),
        Figure("--fit, until the first step is done", ours.first_step, "s"),
        Figure("--fit, budget", budget, "M", f"{quarter} M, a quarter of the activations", budget == quarter),
        under(budget, Figure("--fit, peak", ours.peak, "M")),
        under(
            LIMIT_PERCENT, Figure("--fit, from the prediction", abs(100 * ours.peak / ours.predicted_peak() - 100), "%")
        ),
        under(ROUNDING_PERCENT, Figure("--fit, change in the losses and weights", 100 * drift, "%")),
        under(LIMIT_PERCENT, Figure("--fit, slowdown", slowdown(ours), "%")),
    ]
    for name, peer in peers.items():
        figures += [Figure(f"{name}, peak", peer.peak, "M"), Figure(f"{name}, slowdown", slowdown(peer), "%")]
    best = min(slowdown(peer) for peer in peers.values() if peer.peak <= mark)
    figures.append(Figure(f"best peer within {mark}M, slowdown", best, "%"))
    beside = Figure(f"--fit within {mark}M, slowdown", slowdown(level), "%")
    return [*figures, under(round(best / 2, 1), beside) if best > LIMIT_PERCENT else beside]


def _start_ours(case: Case, budget: int, enter: Callable[[Contender], Contender]) -> tuple[int, Contender]:
    """With the smallest budget that works, if this one is refused."""
    ours = Contender(case, fit=budget, cap=budget)
    try:
        return budget, enter(ours)
    except Failure:
        if "cannot fit in" not in ours.log():
            raise
    # Under the cap it may not even have been measured.
    refused = Contender(case, fit=budget)
    with suppress(Failure):
        enter(refused)
    named = re.search(r"smallest budget that works is --fit (\d+)([KM])", refused.log())
    if not named:
        raise Failure(f"--fit {budget}M failed under its cap, and named no other budget:\n{ours.log()[-3000:]}")
    smallest = math.ceil(int(named[1]) / {"K": 1024, "M": 1}[named[2]])
    return smallest, enter(Contender(case, fit=smallest, cap=smallest))


def _start_peers(case: Case, budget: int, enter: Callable[[Contender], Contender]) -> dict[str, Contender]:
    if case.framework == "torch":
        swept = {fraction: enter(Contender(case, f"aot_eager={fraction}")) for fraction in FRACTIONS}
        # Inductor takes minutes to compile, so it gets only the most promising fraction.
        chosen = min(swept, key=lambda fraction: (max(budget, swept[fraction].peak), -fraction))
        return {
            "torch.utils.checkpoint": enter(Contender(case, "checkpoint")),
            **{f"activation_memory_budget={fraction}": peer for fraction, peer in swept.items()},
            f"activation_memory_budget={chosen} with Inductor": enter(Contender(case, f"inductor={chosen}")),
        }
    peers = {
        "tf.recompute_grad": enter(Contender(case, "recompute_grad")),
        "TFLMS": enter(Contender(case, "tflms", fit=ROOMY * budget, goal=budget)),
    }
    try:
        # It swaps only from a GPU that it sees is too small.
        peers["Grappler"] = enter(Contender(case, "grappler", cap=budget * case.gpu))
    except Failure:
        if not case.gpu:
            raise
        say(f"Grappler's memory optimizer did not fit the step in {budget}M")
    return peers
