import time
from unittest.mock import Mock

import pytest

from bench import engines
from bench.figures import median
from bench.stopwatch import Stopwatch
from tools.shell import Failure


def sides(theirs, ours):
    return median("theirs", theirs, "s"), median("ours", ours, "s")


@pytest.mark.parametrize(("ours", "met"), [([1.5], True), ([2.49], True), ([2.5], False), ([2.1, 2.2, 9], True)])
def test_a_warm_launch_adds_under_half_a_second(ours, met):
    assert [figure.met for figure in engines.judge_warm("ssh", *sides([2], ours))] == [None, None, met]


@pytest.mark.parametrize(("ours", "met"), [([10], True), ([10.1], False), ([1, 11, 12], False)])
def test_a_cold_launch_is_twice_as_fast(ours, met):
    assert [figure.met for figure in engines.judge_cold("ssh", *sides([20], ours))] == [None, None, met]


def test_a_choice_of_cases_leaves_all_engines_in():
    assert engines.chosen(engines.CASES, ("warm",)) == ("warm",)
    assert engines.chosen(("ssh", "slurm"), ("warm",)) == ("ssh", "slurm")
    assert engines.chosen(("ssh", "slurm"), ("warm", "slurm")) == ("slurm",)


@pytest.fixture
def watch(monkeypatch):
    monkeypatch.setattr(time, "sleep", Mock())
    return Stopwatch(Mock())


def steps(*delays):
    return lambda: "".join(f"first line at {time.time() + n / 2}\nfirst step at {time.time() + n}\n" for n in delays)


def test_the_later_worker_counts(watch):
    watch.time("case", steps(2000, 1000))
    assert watch.seconds == {"case": [pytest.approx(2000, abs=100)]}
    assert watch.seconds_to_first_line == {"case": [pytest.approx(1000, abs=100)]}


@pytest.mark.parametrize("delays", [(), (5,), (5, -1000)])
def test_a_missing_or_stale_step_is_no_figure(watch, delays):
    with pytest.raises(Failure, match="each of two workers"):
        watch.time("case", steps(*delays))
