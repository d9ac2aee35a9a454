"""Debian's Chromium, and Playwright to drive it."""

from pathlib import Path

from tools import packages
from tools.paths import CACHE
from tools.pythons import uv
from tools.shell import locked, output, require

VENV = CACHE / "browser"

# It reaches loopback and nothing else, so a page that needed the internet would fail.
ISOLATION = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-gpu",
)


def chromium() -> Path:
    packages.install("chromium", "fonts-dejavu-core")
    return require("chromium", "Chromium")


def python() -> Path:
    """The interpreter of a venv with Playwright and TensorBoard."""
    with locked(VENV):
        output(uv(), "sync", "--locked", "--only-group", "browser", env={"UV_PROJECT_ENVIRONMENT": str(VENV)})
    return VENV / "bin/python"
