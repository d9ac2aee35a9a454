"""The scenarios on YARN prove something about shipping only while its nodes are bare."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tools.paths import ROOT


@pytest.mark.parametrize("index", [0, 1])
def test_a_node_sees_no_python_and_nothing_of_the_client(cluster, tensorflow_python, torch_python, index):
    yarn_cluster = cluster("yarn")
    node = Path(yarn_cluster["MUSTER_TEST_NODE_DIRS"].split(os.pathsep)[index])
    pid = (node.parent.parent / "daemons" / f"{node.name}.pid").read_text().split()[0]
    enter = ["nsenter", "--target", pid, "--mount"] + (["--user", "--preserve-credentials"] if os.geteuid() else [])
    hidden = [
        ROOT / "dev",
        tensorflow_python.resolve(),
        torch_python,
        shutil.which("python3"),
        yarn_cluster["MUSTER_TEST_CLIENT_DIR"],
        *Path("/usr/bin").glob("python*"),
        *Path("/usr/lib").glob("*/libffi.so.*"),
    ]
    script = 'for path; do if [ -e "$path" ]; then echo "$path"; fi; done'
    seen = subprocess.check_output([*enter, "/bin/sh", "-c", script, "sh", *hidden, "/bin/bash"], text=True)
    assert seen.splitlines() == ["/bin/bash"]
