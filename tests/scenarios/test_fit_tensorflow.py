"""--fit for TensorFlow: on a CPU, and as far for a GPU as it goes without one."""

import re
import shutil

import pytest
from fitting import Trainer, predicted_peaks, result_of, size, smallest_budget

from tools import pythons

slow = pytest.mark.slow

BUDGET = "26M"


@pytest.fixture
def tensorflow(local, tensorflow_python):
    return Trainer(local, tensorflow_python, "fit_tensorflow.py")


def test_keras_trains_the_same_within_the_budget(tensorflow):
    outcome, peak = tensorflow.compare(BUDGET, "keras", "capped")

    assert predicted_peaks(outcome) == [pytest.approx(peak, rel=0.15)]


@slow
def test_the_smallest_budget_holds_under_a_cap_and_a_lower_cap_is_refused(tensorflow):
    words = "keras", "convolution"
    budget = smallest_budget(tensorflow.run("1M", *words, expect=1))

    assert result_of(tensorflow.run(budget, *words, "capped"))["peak"] <= size(budget)

    shutil.rmtree(tensorflow.client.home / "node/fit-plans")
    assert "Conv2DBackpropFilter` runs out of it even alone" in tensorflow.run("12M", *words, "capped", expect=1).err


@slow
def test_keras_scripts_keep_their_habits(tensorflow):
    plain = result_of(tensorflow.run(None, "keras", "short", "several"))

    outcome = tensorflow.run(BUDGET, "keras", "short", "several", "xla")

    assert len(predicted_peaks(outcome)) == 2
    assert result_of(outcome)["losses"] == pytest.approx(plain["losses"], rel=1e-4)
    assert result_of(outcome)["peak"] <= size(BUDGET) < plain["peak"]


@slow
def test_a_grouped_convolution_keeps_its_xla(tensorflow):
    tensorflow.compare(BUDGET, "keras", "grouped")


@slow
def test_keras_scales_its_loss_under_mixed_precision(tensorflow):
    plain = result_of(tensorflow.run(None, "keras", "mixed"))
    budget = smallest_budget(tensorflow.run("1M", "keras", "mixed", expect=1))

    outcome = tensorflow.run(budget, "keras", "mixed")

    assert re.search(r"swaps [1-9]", outcome.err)
    assert result_of(outcome)["weights"] == pytest.approx(plain["weights"], rel=0.01, abs=0.01)
    assert result_of(outcome)["peak"] <= size(budget)


@slow
@pytest.mark.parametrize(("batch", "plans"), [("known", 1), ("unknown", 2)])
def test_a_session_is_planned(tensorflow, batch, plans):
    outcome, peak = tensorflow.compare("8M", "session", batch)

    assert len(predicted_peaks(outcome)) == plans
    assert predicted_peaks(outcome)[-1] == pytest.approx(peak, rel=0.1)


@slow
def test_workers_that_reduce_their_gradients_each_keep_the_budget(tensorflow):
    tensorflow.compare(BUDGET, "workers", flags=["--workers", 2])


@slow
@pytest.mark.parametrize(("habit", "plans"), [("signature", 2), ("iterator", 1)])
def test_a_batch_of_unknown_size_is_planned_at_its_largest(tensorflow, habit, plans):
    outcome, _ = tensorflow.compare(BUDGET, "open", habit)

    assert len(predicted_peaks(outcome)) == plans


@slow
@pytest.mark.parametrize(("budget", "words"), [(BUDGET, "keras short"), ("8M", "session unknown")])
def test_the_oldest_tensorflow(local, budget, words):
    Trainer(local, pythons.oldest_tensorflow_python(), "fit_tensorflow.py").compare(budget, *words.split())


@slow
def test_a_graph_for_two_gpus_swaps_through_their_own_kernels_and_computes_the_same(local):
    outcome = Trainer(local, pythons.oldest_tensorflow_python(), "fit_gpu_graph.py").run("5M")

    found = result_of(outcome)
    assert [peak <= size("5M") for peak in predicted_peaks(outcome)] == [True, True]
    assert (found["kernels"], found["foreign"]) == (["GPU", "GPU"], [])
    # A copy back has a gate beside its tensor, and integers lie on the host already.
    copies = {"_CopyFromGpuToHost": 1, "_CopyFromHostToGpu": 2}
    expected = {(copy, gpu, "float32", inputs) for copy, inputs in copies.items() for gpu in ("GPU:0", "GPU:1")}
    assert set(map(tuple, found["swaps"])) == expected
    assert found["fitted"] == pytest.approx(found["plain"], rel=1e-4, abs=1e-7)
