"""Makes equal processes unequal, by stopping and continuing them. That needs no cgroup, and so no root."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

type Turns = Mapping[str, tuple[float, float]]


@contextmanager
def throttled(turns: Turns, period: float, find: Callable[[str], int | None]) -> Iterator[None]:
    """Lets each named process run only in its part of every `period` seconds, from when `find` gives its id."""
    # A descriptor, unlike an id, never passes to another process.
    processes: dict[str, int] = {}
    done = threading.Event()

    def send(name: str, number: int) -> None:
        with suppress(KeyError, ProcessLookupError):
            signal.pidfd_send_signal(processes[name], number)

    def find_all() -> None:
        while len(processes) < len(turns) and not done.wait(0.1):
            for name in turns.keys() - processes.keys():
                with suppress(ProcessLookupError):
                    if found := find(name):
                        processes[name] = os.pidfd_open(found)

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
        for name, descriptor in processes.items():
            send(name, signal.SIGCONT)
            os.close(descriptor)
