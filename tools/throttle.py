"""Makes equal processes unequal, by stopping and continuing them. That needs no cgroup, and so no root."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

type Turns = Mapping[str, tuple[float, float]]


@contextmanager
def throttled(turns: Turns, period: float, find: Callable[[str], int | None]) -> Iterator[None]:
    """Lets each named process run only in its part of every `period` seconds, from when `find` gives its id."""
    processes: dict[str, int] = {}
    ended: set[str] = set()
    done = threading.Event()

    def send(name: str, number: int) -> None:
        try:
            if name in processes and name not in ended:
                os.kill(processes[name], number)
        except ProcessLookupError:
            ended.add(name)  # Its id may pass to another.

    def find_all() -> None:
        while len(processes) < len(turns) and not done.wait(0.1):
            for name in turns.keys() - processes.keys():
                if found := find(name):
                    processes[name] = found

    def take_turns() -> None:
        signals = (signal.SIGCONT, signal.SIGSTOP)
        events = sorted((at, name, sent) for name in turns for at, sent in zip(turns[name], signals, strict=True))
        start = time.monotonic()
        while not done.is_set():
            for at, name, sent in events:
                time.sleep(max(start + at * period - time.monotonic(), 0))
                send(name, sent)
            start = max(start + period, time.monotonic() - period)

    threads = [threading.Thread(target=work) for work in (find_all, take_turns)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
        for name in processes:
            send(name, signal.SIGCONT)
