"""--fit on real hardware. The environment is the `python3` on PATH, which must have PyTorch for CUDA."""

import os
import re
import shutil
from pathlib import Path

import pytest
from fitting import Trainer, predicted_peaks, size, smallest_budget

pytestmark = pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="this machine has no NVIDIA GPU")

BATCH = 4096


@pytest.fixture
def torch(local):
    # Some machines keep the driver where only this finds it.
    local.variables["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")
    return Trainer(local, shutil.which("python3"), "fit_torch.py")


@pytest.mark.parametrize("model", ["convolutions", "attention"])
def test_pytorch_trains_the_same_in_half_the_memory(torch, model):
    outcome, peak = torch.compare(0.5, model, "cuda", BATCH, tolerance=2e-3)

    print(outcome.err, peak)
    assert predicted_peaks(outcome)[-1] == pytest.approx(peak, rel=0.1)


def test_pytorch_swaps_to_the_host_at_the_smallest_budget(torch):
    budget = smallest_budget(torch.run("100M", "convolutions", "cuda", BATCH, expect=1))
    # The libraries' workspaces appear during the first step, and are resident from then on.
    budget = f"{int(size(budget)) + (80 << 20) >> 20}M"

    outcome, peak = torch.compare(budget, "convolutions", "cuda", BATCH, tolerance=2e-3)

    print(outcome.err, peak)
    assert re.search(r"swaps [1-9]", outcome.err)


@pytest.mark.slow
def test_keras_trains_the_same_in_half_the_memory(local):
    """This one needs TensorFlow for CUDA too."""
    local.variables["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")
    trainer = Trainer(local, shutil.which("python3"), "fit_tensorflow.py")

    outcome, peak = trainer.compare(0.5, "keras", "gpu", tolerance=2e-3)

    assert predicted_peaks(outcome) == [pytest.approx(peak, rel=0.1)]
