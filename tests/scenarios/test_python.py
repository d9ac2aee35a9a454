"""Live Python environments, shipped as they lie, and the examples that train in them."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest
from harness import eventually

from tools.paths import ROOT


def make_venv(client, base=sys.executable):
    subprocess.run([base, "-m", "venv", "--without-pip", client.folder / ".venv"], check=True)
    client.variables["PATH"] = f"{client.folder}/.venv/bin:/usr/bin:/bin"
    return next(client.folder.glob(".venv/lib/python*/site-packages"))


def train(client, python, example, *flags):
    shutil.copy(ROOT / "examples" / example, client.folder)
    run = client.run("--python", python, *flags, example)
    assert float(re.search(r"accuracy ([\d.]+)", run.out).group(1)) >= 0.9
    client.check_ended(run.id, "succeeded")
    return client.results(run.id)


@pytest.mark.parametrize("base", [sys.executable, "/usr/bin/python3"], ids=["own build", "Debian's"])
def test_a_venv_runs_with_its_interpreter_libraries_and_scripts(shipping, base):
    site = make_venv(shipping, base)
    (site / "greeting.py").write_text("TEXT = 'hello'\n")
    shipping.write(
        ".venv/bin/greet", f"#!{shipping.folder}/.venv/bin/python\nimport greeting; print(greeting.TEXT)", 0o755
    )
    shipping.write(
        "check.py",
        """
        import ctypes, sqlite3, ssl, subprocess, sys
        print(sqlite3.connect(":memory:").execute("select 6 * 7").fetchone()[0])
        subprocess.run(["greet"], check=True)
        print(sys.prefix)
        """,
    )

    answer, greeting, prefix = shipping.run("check.py").lines("worker-0")

    assert (answer, greeting) == ("42", "hello")
    assert prefix != str(shipping.folder / ".venv")


def test_editable_installs_travel_and_an_edit_is_seen(shipping):
    site = make_venv(shipping)
    shipping.write("../library/outer.py", "VALUE = 1\n")
    shipping.write("src/inner.py", "VALUE = 1\n")
    (site / "editable.pth").write_text(f"{shipping.home}/library\n{shipping.folder}/src\n")
    shipping.write("tool/__main__.py", "import inner, outer; print(inner.VALUE, outer.VALUE)")
    assert shipping.run("-m", "tool").lines("worker-0") == ["1 1"]

    shipping.write("../library/outer.py", "VALUE = 2\n")
    shipping.write("src/inner.py", "VALUE = 3\n")

    assert shipping.run("-m", "tool").lines("worker-0") == ["3 2"]


def test_ignored_files_of_an_editable_install_travel_and_say_so(rehearsal):
    (make_venv(rehearsal) / "editable.pth").write_text(f"{rehearsal.folder}/src\n")
    rehearsal.write(".gitignore", "_version.py\n")
    rehearsal.write("src/inner/__init__.py", "from ._version import VALUE\n")
    rehearsal.write("src/inner/_version.py", "VALUE = 7\n")
    rehearsal.write("show.py", "import inner; print(inner.VALUE)")

    run = rehearsal.run("show.py")

    assert run.lines("worker-0") == ["7"]
    assert "sent after all, for an editable install: src/inner/_version.py" in run.err


def test_a_script_from_elsewhere_is_sent_too(muster, small_python):
    script = muster.write("../tools/show.py", "import sys; print(sys.argv[1:])")

    assert muster.run("--python", small_python, script, "-h").lines("worker-0") == ["['-h']"]


def test_an_interrupted_upload_resumes(rehearsal):
    site = make_venv(rehearsal)
    for number in range(12):
        (site / f"weights-{number}").write_bytes(os.urandom(30 << 20))
    rehearsal.write("show.py", "print('ran')")
    packs = rehearsal.home / ".local/state/muster/staging/env/packs"
    first = rehearsal.start("run", *rehearsal.site.flags, "show.py")
    landed = eventually(lambda: {path: path.stat().st_mtime_ns for path in packs.glob("[!.]*")}, "the first pack")
    first.send_signal(signal.SIGKILL)
    rehearsal.finish(first, expect=-signal.SIGKILL)

    assert rehearsal.run("show.py").lines("worker-0") == ["ran"]

    assert {path: path.stat().st_mtime_ns for path in landed} == landed
    assert sum(path.stat().st_size for path in packs.glob("[!.]*")) < 430 << 20


@pytest.mark.slow_except_on("local", "ssh", "yarn", "slurm", "mesos", "spark")
def test_mnist(muster, tensorflow_python):
    assert (train(muster, tensorflow_python, "mnist.py", "--workers", 2) / "model/saved_model.pb").is_file()


@pytest.mark.slow_except_on("local", "yarn")
def test_parameter_servers(muster, tensorflow_python):
    results = train(muster, tensorflow_python, "parameter_server.py", "--workers", 2, "--ps", 1)

    assert (results / "model/saved_model.pb").is_file()


@pytest.mark.slow_except_on("local", "slurm")
def test_pytorch_from_a_conda_prefix(muster, torch_python):
    assert (train(muster, torch_python.parents[1], "torch_ddp.py", "--workers", 2) / "model.pt").is_file()


@pytest.mark.slow_except_on("local", "ssh")
def test_jax_finds_its_gang(muster, tensorflow_python):
    muster.write(
        "sum.py",
        """
        import jax
        from jax.experimental import multihost_utils
        jax.distributed.initialize()
        print("ranks", multihost_utils.process_allgather(jax.process_index()).tolist())
        """,
    )

    run = muster.run("--python", tensorflow_python, "--workers", 2, "sum.py")

    assert "ranks [0, 1]" in run.lines("worker-1")


def test_keras_3_fit_under_a_strategy_is_explained(local, tensorflow_python):
    local.write(
        "fit.py",
        """
        import keras, numpy, tensorflow as tf
        with tf.distribute.MultiWorkerMirroredStrategy().scope():
            model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
            model.compile("sgd", "mse")
        model.fit(numpy.ones((8, 1)), numpy.ones((8, 1)))
        """,
    )

    run = local.run("--python", tensorflow_python, "--workers", 2, "--grace", "1s", "fit.py", expect=1)

    assert "TF_USE_LEGACY_KERAS=1" in run.err.splitlines()[-1]
