"""Folders that are downloaded once and kept."""

from collections.abc import Callable
from pathlib import Path

from tools.paths import CACHE
from tools.shell import locked, remove, say


def cached(name: str, recipe: str, fill: Callable[[Path], object]) -> Path:
    """The cache's folder `name`, filled anew if its `recipe` has changed or the last try was cut short."""
    folder = CACHE / name
    stamp = CACHE / f"{name}.recipe"
    with locked(folder):
        if not (folder.exists() and stamp.exists() and stamp.read_text() == recipe):
            say(f"installing {folder}")
            stamp.unlink(missing_ok=True)
            remove(folder)
            fill(folder)
            stamp.write_text(recipe)
    return folder
