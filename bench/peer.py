"""Skein 0.8.2, with every advantage that its user could give it.

Its driver, a JVM, is running before the clock starts. An archive goes as a FILE and is unpacked once per node, because
a Hadoop without its native library is slow to unpack an ARCHIVE. Skein ships no interpreter, so the nodes are lent one.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.environments import cached_venv, copy_base_python
from bench.testbed import YarnTestbed, wait_for
from tools.shell import Failure, Word, join, output, remove

# Paths on a node.
LENT_PYTHON = "/var/tmp/skein/python"
UNPACKED = "/var/tmp/skein/environment"


def skein_venv() -> Path:
    return cached_venv("bench-skein", "3.11", "skein==0.8.2", "protobuf<3.21", "setuptools<70", "venv-pack")


class Skein:
    """Each `run_` method runs the script on two workers, and returns what they printed."""

    def __init__(self, bed: YarnTestbed, venv: Path, script: Path) -> None:
        self._bed, self._venv, self._script = bed, venv, script
        self._programs = skein_venv() / "bin"
        self._home = bed.client / "skein"
        self._home.mkdir(exist_ok=True)
        yarn = self._home / "yarn"  # Skein runs `yarn classpath`.
        yarn.write_text(f"#!/bin/sh\n{join('echo', bed.exports['MUSTER_TEST_HADOOP_CLASSPATH'])}\n")
        yarn.chmod(0o755)
        self._env = {"PATH": f"{self._home}:{os.environ['PATH']}", "SKEIN_CONFIG": str(self._home)}

    @contextmanager
    def driver(self) -> Iterator[None]:
        self._skein("driver", "start", "--log", self._home / "driver.log")
        try:
            yield
        finally:
            self._skein("driver", "stop", "--force")

    @contextmanager
    def python_on_nodes(self) -> Iterator[None]:
        """Lends the nodes the venv's base interpreter. Afterwards they are bare again, and nothing is packed."""
        lent = self._bed.on_nodes(LENT_PYTHON)
        for python in lent:
            copy_base_python(self._venv, python)
        yield
        remove(*(python.parent for python in lent), *self._home.glob("environment.*"))

    def install_on_nodes(self) -> None:
        """Completes a cold run, which may have had both workers on one node."""
        folders = self._bed.on_nodes(UNPACKED)
        unpacked = next(folder for folder in folders if folder.exists())
        for folder in folders:
            if not folder.exists():
                shutil.copytree(unpacked, folder, symlinks=True)

    def run_cold(self) -> str:
        archive = self._home / "environment.tar.zst"
        output("tar", "--create", "--use-compress-program=zstd -1 -T0", "--file", archive, "-C", self._venv, ".")
        return self._run(archive)

    def run_as_documented(self) -> str:
        archive = self._home / "environment.tar"  # The default, gzip, is slower still.
        output(self._programs / "venv-pack", "--quiet", "--prefix", self._venv, "--output", archive)
        return self._run(archive)

    def run_warm(self) -> str:
        return self._run(None)

    def _run(self, archive: Path | None) -> str:
        files = [self._script, archive] if archive else [self._script]
        worker = {
            "instances": 2,
            "resources": {"memory": "2 GiB", "vcores": 1},
            "files": {file.name: {"source": str(file), "type": "FILE"} for file in files},
            "script": f"set -e\n{_unpack(archive) if archive else ''}\n{UNPACKED}/bin/python {self._script.name}",
        }
        specification = self._home / "job.json"
        specification.write_text(json.dumps({"name": "skein", "services": {"worker": worker}}))
        return self._logs(self._skein("application", "submit", specification).split()[-1])

    def _logs(self, application: str) -> str:
        def report() -> dict[str, str]:
            return dict(self._bed.yarn(f"apps/{application}")["app"])

        wait_for(f"{application} to end", lambda: report()["finalStatus"] != "UNDEFINED", interval=1)
        logs = "".join(log.read_text() for node in self._bed.nodes for log in node.glob(f"log/{application}/*/*.log"))
        if report()["finalStatus"] != "SUCCEEDED":
            raise Failure(f"Skein failed: {report()['diagnostics']}\n{logs}")
        return logs

    def _skein(self, *arguments: Word) -> str:
        return output(self._programs / "skein", *arguments, env=self._env)


def _unpack(archive: Path) -> str:
    return f"""
        exec 9> {UNPACKED}.lock; flock 9
        if [ ! -d {UNPACKED} ]; then
            mkdir {UNPACKED}
            tar --extract --file {archive.name} -C {UNPACKED}
            ln -sf {LENT_PYTHON}/bin/python3 {UNPACKED}/bin/python
            echo "home = {LENT_PYTHON}/bin" > {UNPACKED}/pyvenv.cfg
        fi
        flock --unlock 9
    """
