"""What YARN itself costs any launcher: one allocation round for its ApplicationMaster, then one for its workers."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from bench.testbed import YarnTestbed, wait_for


def two_rounds(bed: YarnTestbed) -> float:
    """Seconds to get a shell running in one container and then in two more."""
    with applications(bed) as (master, *workers):
        started = time.monotonic()
        start(bed, [master])
        start(bed, workers)
        return time.monotonic() - started


@contextmanager
def applications(bed: YarnTestbed) -> Iterator[list[str]]:
    """Ids for a master and two workers.

    Neither Muster nor Skein takes part, so their own delays cannot raise the floor. Only an ApplicationMaster may
    ask for containers, so each shell is an application of its own; the scheduler places them by the same heartbeats.
    """
    ids = [bed.yarn("apps/new-application", "POST")["application-id"] for _ in range(3)]
    yield ids
    for application in ids:
        bed.yarn(f"apps/{application}/state", "PUT", {"state": "KILLED"})


def start(bed: YarnTestbed, ids: list[str], command: str = ":", megabytes: int = 1024) -> None:
    """One round, with nothing to localize. Returns once each container has begun to run `command`."""
    for application in ids:
        request = {
            "application-id": application,
            "application-name": "floor",
            "resource": {"memory": megabytes, "vCores": 1},
            # It must stay, because a container that ends sets off an early heartbeat.
            "am-container-spec": {"commands": {"command": f"{command} > /tmp/{application}; exec sleep 300"}},
        }
        bed.yarn("apps", "POST", request)
    for application in ids:
        wait_for(f"{application} to start", partial(outputs, bed, application), interval=0.005)


def outputs(bed: YarnTestbed, *ids: str) -> list[str]:
    """What each of those that have started has printed."""
    files = [file for application in ids for file in bed.on_nodes(f"/tmp/{application}")]
    return [file.read_text() for file in files if file.exists()]
