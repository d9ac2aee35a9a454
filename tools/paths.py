"""Where things are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARY = ROOT / "build/bin/muster"
VENV = ROOT / ".venv"

# Downloads and test clusters, shared by all checkouts.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "muster-dev"
