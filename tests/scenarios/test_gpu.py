"""CUDA from a shipped environment, on real hardware.

The environment is the `python3` on PATH, which must have PyTorch and JAX for CUDA. Nothing is downloaded.
"""

import os
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="this machine has no NVIDIA GPU")


@pytest.fixture(params=["local", "rehearsal"])
def muster(request, client_on):
    client = client_on(request.param)
    # Some machines keep the driver where only this finds it.
    client.variables["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")
    return client


def test_pytorch_and_jax_compute_on_the_gpu_with_the_nodes_driver(muster):
    muster.write(
        "with_torch.py",
        """
        import sys, torch
        torch.distributed.init_process_group("nccl")
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Conv2d(1, 1, 3, bias=False).cuda())
        model(torch.ones(1, 1, 4, 4, device="cuda")).sum().backward()
        print(model.module.weight.grad.device, model.module.weight.grad.sum().item())
        loaded = {line.split()[-1] for line in open("/proc/self/maps")}
        for name in ("libcuda.so", "libcudnn.so"):
            print(next(path for path in loaded if name in path))
        torch.distributed.destroy_process_group()
        """,
    )
    muster.write(
        "with_jax.py",
        """
        import jax
        jax.distributed.initialize()
        product = jax.numpy.ones((8, 8)) @ jax.numpy.ones((8, 8))
        print(product.device.platform, product.sum())
        """,
    )
    python = ["--python", shutil.which("python3")]

    gradient, driver, library = muster.run(*python, "with_torch.py").lines("worker-0")[-3:]

    assert gradient == "cuda:0 36.0"
    assert "/cache/" not in driver
    assert ("/cache/" in library) == muster.site.ships
    assert muster.run(*python, "with_jax.py").lines("worker-0") == ["gpu 512.0"]
