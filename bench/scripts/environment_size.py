"""Reads every file of its environment, and prints how much that was."""

import sys
from pathlib import Path

total = 0
for path in Path(sys.prefix).rglob("*"):
    if path.is_file():
        with path.open("rb") as file:
            while block := file.read(1024**2):
                total += len(block)
print(f"{total} bytes")
