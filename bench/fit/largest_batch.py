"""How many times its batch a model trains with --fit, under the smallest cap at which it trains without."""

import math
from dataclasses import replace
from itertools import count

from bench.figures import Figure, at_least
from bench.fit.contender import Case, Contender
from tools.shell import Failure

TARGET = 7
CAP_STEP = 1.01
TOO_LARGE = ("OOM when allocating", "cannot fit in")


def measure(case: Case) -> list[Figure]:
    with Contender(case) as plain:
        caps = (math.ceil(plain.peak * CAP_STEP**steps) for steps in count())
    cap = next(cap for cap in caps if _trains(Contender(case, cap=cap)))

    def takes(times: int) -> bool:
        return _trains(Contender(replace(case, batch=times * case.batch), fit=cap, cap=cap))

    if takes(TARGET):
        most = next(times for times in count(TARGET) if not takes(times + 1))
    else:
        most = next((times for times in range(TARGET - 1, 0, -1) if takes(times)), 0)
    return [
        Figure(f"smallest cap for a plain batch of {case.batch}", cap, "M"),
        at_least(TARGET, Figure("largest batch with --fit under that cap", most, "x")),
    ]


def _trains(contender: Contender) -> bool:
    try:
        with contender:
            return True
    except Failure:
        if not any(words in contender.log() for words in TOO_LARGE):
            raise
        return False
