"""Running programs, and talking to the developer. Progress goes to standard error."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from tools.paths import ROOT

type Word = str | Path


class Failure(Exception):
    """Ends `./dev` with a message instead of a traceback."""


def say(message: str) -> None:
    print(f"dev: {message}", file=sys.stderr, flush=True)


def exit_code(action: Callable[[], object]) -> int:
    try:
        action()
    except Failure as failure:
        say(str(failure))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def run(
    *command: Word,
    env: Mapping[str, str] | None = None,
    cwd: Path = ROOT,
    stdout: TextIO | None = None,
    accept: Container[int] = (0,),
) -> int:
    """Runs a command in view, with `env` added to our own variables."""
    code = subprocess.call(command, env={**os.environ, **(env or {})}, cwd=cwd, stdout=stdout)
    if code not in accept:
        raise Failure(f"`{_abridged(command)}` exited with {code}")
    return code


def output(*command: Word, env: Mapping[str, str] | None = None, cwd: Path = ROOT) -> str:
    """Runs a command out of view and returns its standard output. A failure shows all that it wrote."""
    done = subprocess.run(command, env={**os.environ, **(env or {})}, cwd=cwd, capture_output=True, text=True)
    if done.returncode != 0:
        raise Failure(f"`{_abridged(command)}` exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def join(*command: Word) -> str:
    return shlex.join(map(str, command))


def remove(*paths: Path) -> None:
    """Removes files and trees, read-only folders included."""
    for path in filter(Path.exists, paths):
        output("find", path, "-type", "d", "!", "-perm", "-u=rwx", "-exec", "chmod", "u+rwx", "{}", ";")
        output("rm", "-rf", path)


def require(program: str, what: str) -> Path:
    """Finds a program that `./dev` does not install by itself."""
    found = shutil.which(program)
    if not found:
        raise Failure(f"`{program}` is not on PATH. Install {what}.")
    return Path(found).resolve()


def unshare(namespace: str) -> list[str]:
    """The words that put a command in a new namespace, such as `--mount`, with the right to set it up."""
    return ["unshare", namespace] + ([] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"])


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps a second `./dev` from changing the folder at the same time."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _abridged(command: Sequence[Word]) -> str:
    return textwrap.shorten(join(*command), width=200, break_on_hyphens=False)
