"""The `muster` under test."""

import os
from collections.abc import Sequence
from pathlib import Path

from bench.testbed import Testbed
from tools.paths import BINARY
from tools.shell import Word, output, remove


def private_folders(home: Path) -> dict[str, str]:
    """The variables that keep Muster away from the developer's own cache, job records and settings."""
    return {name: str(home / name.lower()) for name in ("MUSTER_CACHE_DIR", "XDG_STATE_HOME", "XDG_CONFIG_HOME")}


def run(bed: Testbed, venv: Path, script: str, options: Sequence[Word] = ("--memory", "2G")) -> str:
    """Runs a script of the working folder on two workers, and returns what they printed."""
    gang: list[Word] = ["--on", bed.kind, "--workers", "2", "--python", venv, *options]
    return output(BINARY, "run", *gang, script, env=private_folders(bed.client) | bed.exports, cwd=bed.work)


def forget_everything(bed: Testbed) -> None:
    """Leaves nothing cached on the client, nothing staged and nothing on the nodes."""
    remove(*map(Path, private_folders(bed.client).values()))
    bed.clear_staging()
    remove(*bed.on_nodes(f"/var/tmp/muster-{os.getuid()}"))
