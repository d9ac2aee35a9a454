"""`./dev lint`."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools import packages
from tools.build import configure
from tools.paths import ROOT, VENV
from tools.pythons import tensorflow_python
from tools.shell import Failure, output, require, say

type Check = Callable[[], object]


def lint(paths: list[Path]) -> None:
    """Checks the files at or under `paths`, or all, and shows every finding."""
    files = _files(paths)
    checks = _python_checks([file for file in files if file.suffix == ".py" or file.name == "dev"])
    checks += _cpp_checks([file for file in files if file.suffix in (".cpp", ".hpp")])
    checks += _page_checks([file for file in files if file.is_relative_to("web")])
    if not checks:
        raise Failure("found no C++, Python or TypeScript file there. Files that git ignores are left out.")
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        failed = list(pool.map(_passes, checks)).count(False)
    if failed:
        raise Failure(f"{failed} of {len(checks)} checks failed")
    say(f"{len(checks)} checks passed")


def _files(paths: list[Path]) -> list[Path]:
    within = [path.resolve() for path in paths]
    names = output("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *within).split("\0")
    return [Path(name) for name in names if (ROOT / name).is_file()]


def _python_checks(files: list[Path]) -> list[Check]:
    if not files:
        return []
    tensorflow_python()
    checks: list[Check] = [
        partial(output, VENV / "bin/ruff", "format", "--diff", *files),
        partial(output, VENV / "bin/ruff", "check", *files),
    ]
    if typed := [file for file in files if not file.is_relative_to("tests")]:
        checks.append(partial(output, VENV / "bin/mypy", *typed))
    return checks


def _cpp_checks(files: list[Path]) -> list[Check]:
    if not files:
        return []
    packages.install(*packages.BUILD, *packages.LINT)
    configure("lint")
    output("cmake", "--build", "build-lint", "--target", "protos", "precompiled", "precompiled_tests")
    # Headers are checked through the files that include them.
    sources = [file for file in files if file.suffix == ".cpp"]
    return [
        partial(output, "clang-format-22", "--dry-run", "--Werror", *files),
        *(partial(output, "clang-tidy-22", "--quiet", "-p", "build-lint", source) for source in sources),
    ]


def _page_checks(files: list[Path]) -> list[Check]:
    if not files:
        return []
    npm = partial(output, require("npm", "Node.js 26"), cwd=ROOT / "web")
    npm("ci", "--ignore-scripts")
    return [partial(npm, "run", "lint")]


def _passes(check: Check) -> bool:
    try:
        check()
    except Failure as failure:
        say(str(failure))
        return False
    return True
