"""--fit on a CPU, with the real frameworks and the real disk. TensorFlow has more in test_fit_tensorflow.py."""

import json
import re
from xml.etree import ElementTree

import pytest
from fitting import Trainer, predicted_peaks, smallest_budget
from image_rig import TinyLayout

from tools import pythons

slow = pytest.mark.slow


@pytest.fixture
def torch(local, torch_python):
    return Trainer(local, torch_python, "fit_torch.py")


@pytest.fixture
def tensorflow(local, tensorflow_python):
    return Trainer(local, tensorflow_python, "fit_tensorflow.py")


def test_pytorch_trains_the_same_within_the_budget_and_reports_its_plan(torch):
    outcome, peak = torch.compare("18M", "convolutions", "cpu", 64)

    assert predicted_peaks(outcome) == [pytest.approx(peak, rel=0.1)]
    assert re.search(r"swaps [1-9]\d* tensors? .* predicted slowdown \d+%", outcome.err)
    report = ElementTree.parse(torch.client.folder / "muster-runs" / outcome.id / "fit-worker-0.svg")
    assert len(report.findall("{*}polyline")) == 2
    assert [path.parent.name for path in (torch.client.home / "node").rglob("*") if path.is_file()] == ["fit-plans"]


@slow
@pytest.mark.parametrize("habits", ["compile short", "parallel accumulate"])
def test_pytorch_scripts_keep_their_habits(torch, habits):
    outcome, _ = torch.compare("28M", "attention", "cpu", 64, *habits.split())

    assert len(predicted_peaks(outcome)) == 2


@slow
@pytest.mark.parametrize(("model", "budget"), [("convolutions", "18M"), ("attention", "28M")])
def test_the_newest_pytorch(local, model, budget):
    Trainer(local, pythons.newest_torch_python(), "fit_torch.py").compare(budget, model, "cpu", 64)


@slow
def test_nothing_is_recomputed_from_an_output_that_the_script_changes(torch):
    torch.compare("9M", "exposed", "cpu", 64)


@slow
def test_pytorch_meets_the_smallest_budget_that_a_refusal_names(torch):
    words = "attention", "cpu", 64, "autocast"
    refusal = torch.run("2M", *words, expect=1)
    assert re.search(r"cannot fit in 2M: `aten::\w+", refusal.err)
    assert not refusal.lines("worker-0")

    outcome, _ = torch.compare(smallest_budget(refusal), *words, tolerance=0.02)

    assert "measurements from the cache" in outcome.err


@slow
def test_a_step_that_fits_what_is_free_is_left_alone_and_its_report_comes_home(torch):
    outcome = torch.run("auto", "attention", "cpu", 2, flags=["--output-dir", "out"])

    assert "fits as it is" in outcome.err
    assert (torch.client.folder / "out/fit-worker-0.svg").is_file()


TORCH = "import torch; x = torch.ones(1 << 18, 4); model = torch.nn.Linear(4, 4)\n"
EAGER = "import tensorflow as tf; x = tf.Variable(1.0)\nwith tf.GradientTape() as tape: y = x * x\ntape.gradient(y, x)"
FED_MIDWAY = """
import tensorflow.compat.v1 as tf
with tf.Graph().as_default(), tf.Session() as session:
    x = tf.tanh(tf.random.normal([4096]))
    session.run(tf.gradients(tf.sin(x), x), {x: [0] * 4096})
"""
CHANGING = "y = torch.nn.Sequential(torch.nn.ReLU(), model)(x).sum(); x += 1; y.backward()"
BRANCHING = """
class Model(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) if x.sum() > 0 else x
Model(4, 4)(x)
"""


@slow
@pytest.mark.parametrize(
    ("framework", "script", "complaint"),
    [
        ("torch", TORCH + "model.forward(x).sum().backward()", "no model was"),
        ("torch", TORCH + "(model(x) + model(x)).sum().backward()", "still waits for its backward pass"),
        ("torch", TORCH + "y = model(x).sum(); y.backward(retain_graph=True); y.backward()", "ran twice"),
        ("torch", TORCH + CHANGING, "changed in place"),
        ("torch", TORCH + BRANCHING, r"cannot trace Model at \S*train.py:5"),
        ("tensorflow", EAGER, "runs eagerly"),
        ("tensorflow", FED_MIDWAY, "is fed at `Tanh`"),
        ("tensorflow", "import jax; jax.grad(abs)(1.0)", "cannot plan a step in JAX"),
    ],
    ids=["no-module", "two-calls", "two-backwards", "changed-input", "graph-break", "eager", "fed-midway", "jax"],
)
def test_a_step_that_cannot_be_planned_fails_the_job(request, framework, script, complaint):
    trainer = request.getfixturevalue(framework)
    trainer.script = trainer.client.write("train.py", script).name

    assert re.search(complaint, trainer.run("1G", expect=1).err)


def test_a_task_in_an_image_reaches_the_planner_and_its_report_comes_home(rehearsal, tmp_path):
    layout = TinyLayout(tmp_path / "layout")
    request = {"graph": {"buffers": [], "operations": []}, "machine": "", "resident": 1024, "gpu_free": 0}
    request |= {"held": 0, "budget": 0, "headroom_percent": 0, "pooled": False, "proposal": None}
    request["measurements"] = {"seconds": [], "scratch": [], "out_speed": 1, "in_speed": 1, "latency": 0, "burden": 0}
    rehearsal.write("request", json.dumps(request))
    flags = "--fit", "1M", "--image", layout.tag("tiny", layout.with_files({"release": "tiny"}))

    outcome = rehearsal.shell(
        'test -f "$MUSTER_FIT_FOLDER/grappler.so" && "$MUSTER_FIT_BINARY" fit-plan < request', *flags
    )

    assert (rehearsal.results(outcome.id) / "fit-worker-0.svg").is_file()


@pytest.mark.slow_except_on("local", "rehearsal")
def test_a_job_that_never_has_a_step_planned_fails(muster):
    assert "without a training step that --fit could plan" in muster.run("--fit", "1G", "true", expect=125).err


@pytest.mark.parametrize(
    ("budget", "complaint"), [("14", "has no unit"), ("0G", "more than zero"), ("lots", "not a size")]
)
def test_a_bad_budget_is_wrong_usage(local, budget, complaint):
    assert complaint in local.run("--fit", budget, "true", expect=2).err


def test_a_full_swap_disk_is_a_clear_error(local, small_python):
    # The limit on a file's size refuses the space as a full disk would.
    script = """
        import resource
        from muster_fit.swap_file import SwapFile
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
        SwapFile(5 << 20)
        """
    trainer = Trainer(local, small_python)
    trainer.script = local.write("train.py", script).name

    assert re.search(r"cannot reserve 5M in the swap folder .*\n.*MUSTER_SWAP_DIR", trainer.run("1G", expect=1).err)
