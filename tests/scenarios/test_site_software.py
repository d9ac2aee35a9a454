"""What a site's nodes have already: modules, and a disk that they share with the client."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest


@pytest.fixture(params=["rehearsal", "slurm"])
def muster(request, client_on, cluster):
    cluster("slurm")  # It installs Lmod.
    return client_on(request.param)


@pytest.fixture
def shared(muster):
    with tempfile.TemporaryDirectory(dir=muster.variables.get("MUSTER_TEST_SHARED_DIR", muster.home)) as folder:
        yield Path(folder)
    muster.folder = muster.home  # A test may have worked in there.


@pytest.fixture
def modules(muster, shared):
    """The flags that let Lmod find them."""
    muster.write(shared / "tool/bin/tool", "#!/bin/sh\necho tool ran\n", mode=0o755)
    muster.write(shared / "modules/tool/1.0.lua", f'prepend_path("PATH", "{shared}/tool/bin")\nsetenv("MODE", "site")')
    muster.write(shared / "modules/extra/2", "#%Module\nprereq tool\nsetenv EXTRA {a $b}\n")
    return ["-e", f"MODULEPATH={shared}/modules"]


def make_venv(folder, base):
    subprocess.run([base, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/python*/site-packages"))


def test_modules_are_loaded_in_order_and_the_users_variables_stand(muster, modules):
    flags = ["--load-module", "tool/1.0", "--load-module", "extra", "-e", "MODE=mine"]

    run = muster.shell('tool; echo "$MODE $EXTRA"', *modules, *flags)

    assert run.lines("worker-0") == ["tool ran", "mine a $b"]


def test_an_unknown_module_fails_in_lmods_words_and_is_only_text(muster, modules, shared):
    run = muster.shell("true", *modules, "--load-module", f"cuda;date>{shared}/x", "--max-restarts", 2, expect=125)

    assert "The following module(s) are unknown" in run.err
    assert "`module avail`" in run.err
    assert not (shared / "x").exists()
    assert muster.status(run.id)["attempt"] == 1
    muster.check_ended(run.id, "failed")


def test_a_module_command_that_is_broken_is_no_success(local):
    function = {"BASH_FUNC_module%%": '() { eval "$(/no/lmod "$@")"; }'}

    assert "/no/lmod: No such file" in local.shell("true", "--load-module", "tool", env=function, expect=125).err


def test_a_local_job_loads_modules_too(local, cluster):
    cluster("slurm")
    local.write("../modules/tool.lua", 'setenv("MODE", "site")')

    run = local.shell("echo $MODE", "--load-module", "tool", env={"MODULEPATH": str(local.home / "modules")})

    assert run.lines("worker-0") == ["site"]


def test_a_shared_environment_and_ignored_data_are_used_in_place_but_code_is_frozen(muster, shared):
    unneeded = shutil.ignore_patterns("site-packages", "test", "include", "share")
    base = shutil.copytree(sys.base_prefix, shared / "python", symlinks=True, ignore=unneeded)
    muster.folder = shared / "project"
    site = make_venv(muster.folder / ".venv", base / "bin/python3")
    (site / "editable.pth").write_text(f"{muster.folder}/src\n")
    muster.write("../library/outer.py", "")
    muster.write("src/inner.py", "")
    muster.write(".gitignore", "data/\n")
    muster.write("data/train.csv", "1,2")
    muster.write(
        "show.py",
        """
        import os, sys, inner, outer
        print(sys.prefix, outer.__file__, os.path.realpath("data"), os.path.relpath(inner.__file__), sep="\\n")
        print(os.environ.get("OTHER"), os.getcwd())
        open("model", "w")
        """,
    )
    ours = {"PYTHONPATH": str(shared / "library"), "OTHER": "stays behind"}

    run = muster.run("--shared", shared, "--python", ".venv", "show.py", env=ours)

    *places, last = run.lines("worker-0")
    assert places == [f"{muster.folder}/.venv", f"{shared}/library/outer.py", f"{muster.folder}/data", "src/inner.py"]
    assert last.startswith("None ")
    assert str(muster.folder) not in last
    assert "not sent" not in run.err
    assert [path.name for path in muster.results(run.id).iterdir()] == ["model"]


def test_a_shared_venv_is_shipped_if_its_base_is_not_shared(muster, shared):
    make_venv(shared / "venv", sys.executable)
    muster.write(shared / "data/train.csv", "1,2")
    (muster.folder / "data").symlink_to(shared / "data")
    muster.write("show.py", "import sys; print(sys.prefix); print(open('data/train.csv').read())")

    run = muster.run("--shared", shared, "--python", shared / "venv", "show.py")

    prefix, data = run.lines("worker-0")
    assert (prefix != str(shared / "venv"), data) == (True, "1,2")
    assert f"is shipped, as it needs {os.path.realpath(sys.executable)}" in run.err


def test_a_folder_that_is_not_shared_after_all_is_named(client_on):
    slurm = client_on("slurm")
    slurm.write(".gitignore", "data\n")
    slurm.write("data", "")

    assert (
        f"{slurm.folder}/data was taken to be on a shared disk" in slurm.shell("true", "--shared", ".", expect=125).err
    )
    assert "there is no folder" in slurm.shell("true", "--shared", "absent", expect=2).err
