"""conda-forge's packages."""

from pathlib import Path

from tools.shell import output, require


def create(prefix: Path, *packages: str) -> None:
    micromamba = require("micromamba", "it from https://mamba.readthedocs.io")
    channel = ["--override-channels", "--channel", "conda-forge"]
    output(micromamba, "create", "--yes", "--prefix", prefix, *channel, *packages)
