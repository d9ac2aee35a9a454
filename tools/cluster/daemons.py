"""A cluster's background processes, which outlive the `./dev` that started them."""

import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tools.shell import Failure, Word

# Hadoop takes 15 s on two idle cores, and many times that beside a compiler.
START_TIMEOUT_SECONDS = 300


class Daemons:
    """Keeps NAME.log and NAME.pid in one folder. The latter holds the start time too, because ids are reused."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def start(self, name: str, command: Sequence[Word], env: Mapping[str, str]) -> None:
        """Starts a daemon with no other variables than `env`."""
        self._folder.mkdir(exist_ok=True)
        with (self._folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command, env=env, cwd="/", stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        (self._folder / f"{name}.pid").write_text(f"{process.pid} {_start_time(process.pid)}")

    def all_alive(self) -> bool:
        return all(self._pids().values())

    def wait_until(self, what: str, ready: Callable[[], bool]) -> None:
        """Polls `ready`, for which a refused connection means "not yet"."""
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            for name, pid in self._pids().items():
                if not pid:
                    log = self._folder / f"{name}.log"
                    raise Failure(f"{name} ended. The end of {log}:\n{log.read_text(errors='replace')[-3000:]}")
            with suppress(OSError):
                if ready():
                    return
            time.sleep(0.25)
        raise Failure(f"gave up waiting for {what}. The logs are in {self._folder}.")

    def stop(self) -> None:
        """Kills the daemons. Their data is thrown away, so nothing needs saving."""
        for pid in filter(None, self._pids().values()):
            kill(pid)

    def _pids(self) -> dict[str, int | None]:
        """Each daemon's process id, or None if it has ended."""
        pids: dict[str, int | None] = {}
        for file in self._folder.glob("*.pid"):
            pid, started = file.read_text().split()
            pids[file.stem] = int(pid) if _start_time(int(pid)) == started else None
        return pids


def free_ports() -> Iterator[int]:
    """Distinct ports below the ephemeral range, where no outgoing connection takes one before its daemon does."""
    ports = range(10000, 20000)
    for port in random.sample(ports, len(ports)):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        yield port


def _start_time(pid: int) -> str | None:
    with suppress(OSError):
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        if state != "Z":
            return fields[18]
    return None


def kill(pid: int) -> None:
    """Returns once the process has ended."""
    started = _start_time(pid)
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    while started and _start_time(pid) == started:
        time.sleep(0.02)
