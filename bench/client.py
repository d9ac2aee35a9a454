"""The `muster` under test."""

import getpass
import os
from pathlib import Path

from bench.testbed import Testbed
from tools.paths import BINARY
from tools.shell import Word, output, remove


def private_folders(home: Path) -> dict[str, str]:
    """The variables that keep Muster away from the developer's own cache, job records and settings."""
    return {name: str(home / name.lower()) for name in ("MUSTER_CACHE_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME")}


def run_on_yarn(bed: Testbed, venv: Path, script: str) -> str:
    """Runs a script of the working folder on two workers, and returns what they printed."""
    gang: list[Word] = ["--on", "yarn", "--workers", "2", "--memory", "2G", "--python", venv]
    return output(BINARY, "run", *gang, script, env=bed.exports | private_folders(bed.client), cwd=bed.work)


def forget_everything(bed: Testbed) -> None:
    """Leaves nothing cached on the client, nothing staged and nothing on the nodes."""
    remove(*map(Path, private_folders(bed.client).values()))
    bed.remove_from_hdfs(f"/user/{getpass.getuser()}/.muster")
    remove(*(node / f"var/tmp/muster-{os.getuid()}" for node in bed.nodes))
