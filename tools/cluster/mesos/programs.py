"""Mesos's programs, which neither Debian nor conda-forge has.

Apache's own `mesos.scheduler` on PyPI holds a Python 2 extension with all of Mesos linked in but the `main` functions.
`launchers.cpp` supplies those of the daemons and of the containerizer. The command executor and the fetcher are wholly
in their programs, so the scripts beside this file stand in for them.
"""

import shutil
import tempfile
from pathlib import Path

from tools import packages
from tools.cache import cached
from tools.shell import output, require

RELEASE = "mesos.scheduler==1.11.0"
HERE = Path(__file__).parent
STAND_INS = ("mesos-executor", "mesos-fetcher")

# The library names these, and calls them only for features that the cluster leaves off.
UNUSED_LIBRARIES = ("libapr-1.so.0", "libcurl.so.4", "libsvn_delta-1.so.1", "libsvn_subr-1.so.1")


def programs() -> Path:
    """A folder with `mesos-daemon`, and all that an agent's --launcher_dir needs."""
    packages.install("curl", "jq", "libsasl2-2")
    library = cached("mesos-library", RELEASE, _download)
    recipe = "".join((HERE / name).read_text() for name in ("programs.py", "launchers.cpp", *STAND_INS))
    return cached("mesos", recipe, lambda folder: _build(folder, library))


def _download(folder: Path) -> None:
    """The archive is an egg, which only the `easy_install` of its own Python installs."""
    micromamba = require("micromamba", "it from https://mamba.readthedocs.io")
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        prefix, eggs = Path(scratch, "python"), Path(scratch)
        wanted = ["--override-channels", "--channel", "conda-forge", "python=2.7", "setuptools", "openssl=1.0.2"]
        output(micromamba, "create", "--yes", "--prefix", prefix, *wanted)
        output(prefix / "bin/easy_install", "--no-deps", "--multi-version", "--always-unzip", "-d", eggs, RELEASE)
        shutil.move(next(eggs.glob("mesos.scheduler-*/mesos/scheduler/_scheduler.so")), folder / "libmesos.so")
        for name in ("libssl.so.1.0.0", "libcrypto.so.1.0.0"):
            shutil.copy(prefix / "lib" / name, folder)


def _build(folder: Path, library: Path) -> None:
    shutil.copytree(library, folder, copy_function=lambda source, target: Path(target).hardlink_to(source))
    versions = folder / "versions"
    versions.write_text("CURL_OPENSSL_3 {};")
    for name in UNUSED_LIBRARIES:
        output("g++", "-shared", "-xc++", "/dev/null", f"-Wl,--version-script={versions}", "-o", folder / name)
    # Unlike a RUNPATH, an RPATH serves the library's own needs too.
    linking = ["-Wl,--disable-new-dtags,-rpath=$ORIGIN,--allow-shlib-undefined,-z,lazy", f"-L{folder}", "-lmesos"]
    output("g++", "-std=c++23", HERE / "launchers.cpp", *linking, "-o", folder / "mesos-daemon")
    (folder / "mesos-containerizer").hardlink_to(folder / "mesos-daemon")
    for name in STAND_INS:
        shutil.copy(HERE / name, folder)
    shutil.copy("/usr/lib/x86_64-linux-gnu/libffi.so.8", folder)  # For their curl: the nodes lack it.
