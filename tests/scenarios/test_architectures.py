"""Nodes unlike the client: see tools/cluster/mixed_ssh.py for the hosts."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from harness import Client, Site, eventually, proc

from tools import aarch64, pythons

# Worker 1 sends its product to worker 0.
GANG = """
    import os, platform, socket, time
    import numpy

    product = numpy.linalg.inv(numpy.diag([0.5, 0.25])) @ numpy.array([1.0, 10.0]) * (int(os.environ["RANK"]) + 1)
    leader = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    if os.environ["RANK"] == "0":
        product += numpy.frombuffer(socket.create_server(leader).accept()[0].makefile("rb").read())
    else:
        while (link := socket.socket()).connect_ex(leader):
            time.sleep(0.1)
        link.sendall(product.tobytes())
    print(platform.machine(), product.tolist())
    numpy.savetxt(platform.machine(), product)
"""


class MixedSite(Site):
    def check_idle(self):
        """Nothing of Muster's runs on a host. QEMU stands first in a command line."""
        disks = [Path(folder) / "tmp" for folder in self.variables["MUSTER_TEST_NODE_DIRS"].split(os.pathsep)]

        def is_ours(process):
            try:
                return b"\0ssh\0" in proc(process.name, "cmdline") and any(map((process / "root/tmp").samefile, disks))
            except OSError:
                return False

        eventually(lambda: not any(map(is_ours, Path("/proc").glob("[0-9]*"))), "the end of every process")


@pytest.fixture(scope="session")
def installed(binary, tmp_path_factory):
    """`muster`, with its build for aarch64 beside it."""
    folder = tmp_path_factory.mktemp("installed")
    shutil.copy(aarch64.binary(), folder)
    return Path(shutil.copy(binary, folder))


@pytest.fixture
def lab(installed, cluster):
    site = MixedSite.of_cluster(["--on", "ssh"], cluster("mixed-ssh"))
    with tempfile.TemporaryDirectory(dir=site.client_folder) as home:
        client = Client(installed, site, Path(home))
        yield client
        client.close()
        site.check_idle()


@pytest.fixture(scope="session")
def numpy_python(tmp_path_factory):
    venv = tmp_path_factory.mktemp("numpy") / "venv"
    subprocess.run([pythons.uv(), "venv", "--no-project", "--python", sys.executable, venv], check=True)
    subprocess.run([pythons.uv(), "pip", "install", "--python", venv, "numpy"], check=True)
    return venv / "bin/python"


@pytest.fixture(scope="session")
def with_uv(tmp_path_factory):
    """The variables for a client that has uv. Its Python for aarch64 is conda-forge's, packed as uv's own are."""
    folder = tmp_path_factory.mktemp("mirror")
    prefix = pythons.aarch64_python().parent.parent
    with tarfile.open(folder / "python.tar.gz", "w:gz", compresslevel=0) as archive:
        for part in ("bin", "lib"):
            archive.add(prefix / part, f"python/{part}", filter=lambda item: None if ".pyc" in item.name else item)
    offer = {"name": "cpython", "arch": {"family": "aarch64"}, "os": "linux", "libc": "gnu", "major": 3, "minor": 14}
    offer |= {"patch": 0, "url": (folder / "python.tar.gz").as_uri()}
    (folder / "offers.json").write_text(json.dumps({"cpython-3.14.0-linux-aarch64-gnu": offer}))
    return {
        **{name: value for name, value in os.environ.items() if re.search("^UV_|^SSL_CERT_|_PROXY$", name.upper())},
        "PATH": f"{pythons.uv().parent}:/usr/bin:/bin",
        "UV_PYTHON_DOWNLOADS_JSON_URL": str(folder / "offers.json"),
    }


def refusal(lab, *words, **options):
    """The error and the hint of a job that is refused before it is submitted."""
    error, hint = lab.run(*words, expect=2, **options).err.splitlines()[-2:]
    assert lab.jobs() == []
    return error, hint


def test_a_python_for_other_nodes_is_not_looked_at(rehearsal):
    rehearsal.write("muster.toml", 'python = { x86_64 = "none", aarch64 = "missing.txt" }')

    assert "missing.txt" not in rehearsal.shell("true", "--dry-run").out
    assert rehearsal.shell("echo hello").lines("worker-0") == ["hello"]


@pytest.mark.parametrize(
    ("given", "cause", "fix"),
    [
        ("arm64=requirements.txt", "no architecture `arm64`", "aarch64"),
        ("requirements.txt", "not executable", "--python ARCH=FILE"),
    ],
)
def test_a_python_that_is_named_wrongly(local, given, cause, fix):
    local.write("requirements.txt", "numpy")

    error, hint = refusal(local, "--python", given, "true")

    assert cause in error
    assert fix in hint


@pytest.mark.slow
def test_a_mixed_gang_computes_with_wheels_that_uv_resolved(lab, numpy_python, with_uv):
    lab.write("gang.py", GANG)
    lab.write("pi.txt", "-r common.txt")
    lab.write("common.txt", "numpy")
    lab.write("muster.toml", f'python = {{ x86_64 = "{numpy_python}", aarch64 = "pi.txt" }}')

    run = lab.run("--workers", 2, "gang.py", env=with_uv)

    assert "uv is installing" in run.err
    assert run.lines("worker-0") == ["x86_64 [6.0, 120.0]"]
    assert run.lines("worker-1") == ["aarch64 [4.0, 80.0]"]
    assert {"x86_64", "aarch64"} <= {path.name for path in lab.results(run.id).iterdir()}

    script = "numpy-config --version; python -v -c 'import json, numpy' 2>&1 | grep 'code object from'"
    again = lab.shell(script, "--hosts", "pi", env=with_uv)

    assert "uv is installing" not in again.err
    version, *loaded = again.lines("worker-0")
    assert version.startswith("2.")
    for package in ("json", "numpy"):
        assert any(line.endswith(f"/{package}/__pycache__/__init__.cpython-314.pyc'") for line in loaded)

    lab.write("common.txt", "numpy\nsix")
    assert lab.run("--hosts", "pi", "python", "-c", "import six", env=with_uv).err.count("uv is installing") == 1


@pytest.mark.slow
def test_an_aarch64_host_coordinates_and_runs_a_conda_prefix(lab, small_python):
    lab.write("where.py", "import os, platform, sqlite3, ssl; print(platform.machine(), 'CONDA_PREFIX' in os.environ)")
    both = ["--python", small_python, "--python", f"aarch64={pythons.aarch64_python().parent.parent}"]

    run = lab.run("--hosts", "pi,node-1", "--workers", 2, *both, "where.py")

    assert (run.lines("worker-0"), run.lines("worker-1")) == (["aarch64 True"], ["x86_64 False"])
    assert "aarch64 True" in lab("logs", run.id).out


@pytest.mark.slow
def test_an_aarch64_host_can_do_without_an_environment(lab, small_python):
    flags = ["--workers", 2, "--python", f"x86_64={small_python},aarch64=none"]

    run = lab.shell("echo $(uname -m) ${VIRTUAL_ENV:+shipped}", *flags)

    assert (run.lines("worker-0"), run.lines("worker-1")) == (["x86_64 shipped"], ["aarch64"])


@pytest.mark.slow
def test_the_doctor_passes_a_mixed_lab(lab):
    assert all(check["passed"] for check in lab("doctor", "--on", "ssh", "--json").json())


@pytest.mark.slow
def test_a_python_of_the_wrong_architecture_is_refused_before_anything_is_sent(lab, small_python):
    lab.write("pi.txt", "numpy")
    cache = Path(lab.variables["MUSTER_TEST_NODE_DIRS"].split(os.pathsep)[2]) / "untouched"
    for given, cause, fix in [
        (small_python, f"pi is aarch64, and cannot run {small_python}, which is for x86_64", "--python aarch64=PATH"),
        (f"aarch64={small_python}", "is for x86_64, not aarch64", "a requirements file"),
        (pythons.aarch64_python(), "is for aarch64, and this machine is x86_64", "--python aarch64=/"),
        ("aarch64=missing.txt", "there is no", "a requirements file"),
        ("aarch64=pi.txt", "needs `uv`", "pip install uv"),
    ]:
        error, hint = refusal(lab, "--workers", 2, "--node-cache", cache, "--python", given, "true")

        assert cause in error
        assert fix in hint
    assert not cache.exists()


@pytest.mark.slow
def test_a_missing_binary_is_named(lab):
    lab.binary = shutil.copy(lab.binary, lab.home)

    error, hint = refusal(lab, "true")

    assert f"pi is aarch64, and {lab.home}/muster-aarch64 does not exist" in error
    assert "./dev build --arch aarch64" in hint


@pytest.mark.slow
def test_a_folder_among_the_requirements_is_refused(lab, small_python, with_uv):
    lab.write("pi.txt", "numpy\n-e .")
    flags = ["--python", small_python, "--python", "aarch64=pi.txt", "--workers", 2]

    run = lab.run(*flags, "python", "-c", "pass", env=with_uv, expect=125)

    assert "whose edits would not reach the nodes" in run.err


@pytest.mark.slow
def test_requirements_that_cannot_be_met(lab, small_python, with_uv):
    lab.write("pi.txt", "numpy<1.14")

    run = lab.shell("true", "--hosts", "pi", "--python", f"{small_python},aarch64=pi.txt", env=with_uv, expect=125)

    assert f"uv could not install {lab.folder}/pi.txt for aarch64" in run.err
    assert "numpy<1.14" in run.err
    assert not list(lab.home.glob(".cache/muster/**/pyvenv.cfg"))


@pytest.mark.slow
def test_a_host_whose_glibc_is_too_old(lab, small_python, with_uv):
    lab.write("pi.txt", "numpy")
    flags = ["--hosts", "old-pi", "--python", f"{small_python},aarch64=pi.txt"]

    run = lab.shell("echo started", *flags, env=with_uv, expect=125)

    # Its build of 2.17 has the symbols of 2.18 too.
    assert re.search(r"numpy\S+ needs glibc 2\.\d+, but old-pi has 2\.18", run.err)
    assert "started" not in run.out


@pytest.mark.slow
def test_a_host_without_avx(lab, small_python, tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([pythons.uv(), "venv", "--no-project", "--python", sys.executable, venv], check=True)
    subprocess.run([pythons.uv(), "pip", "install", "--python", venv, "--no-deps", "jaxlib"], check=True)

    run = lab.shell("echo started", "--hosts", "node-1,old-pc", "--workers", 2, "--python", venv, expect=125)

    assert "the processor of old-pc lacks AVX, which the environment needs for jaxlib" in run.err
    assert "started" not in run.out
    assert lab.shell("echo fine", "--hosts", "old-pc", "--python", small_python).lines("worker-0") == ["fine"]
