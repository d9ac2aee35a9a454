"""The clusters on which every scenario runs.

Each module is named after a kind of test cluster, and has `open_site(exports)`. It may have `MARKS` for its tests.
"""

import importlib
import pkgutil

SITES = {found.name: importlib.import_module(f"sites.{found.name}") for found in pkgutil.iter_modules(__path__)}
