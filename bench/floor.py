"""What YARN itself costs any launcher: one allocation round for its ApplicationMaster, then one for its workers."""

import time
from functools import partial

from bench.testbed import Testbed, wait_for


def two_rounds(bed: Testbed) -> float:
    """Seconds to get a shell running in one container and then in two more, with nothing to localize.

    Neither Muster nor Skein takes part, so their own delays cannot raise the floor. Only an ApplicationMaster may
    ask for containers, so each shell is an application of its own; the scheduler places them by the same heartbeats.
    """
    master, *workers = [bed.yarn("apps/new-application", "POST")["application-id"] for _ in range(3)]
    started = time.monotonic()
    for applications in ([master], workers):
        for application in applications:
            _submit(bed, application)
        for application in applications:
            wait_for(f"{application} to start", partial(_has_started, bed, application), interval=0.005)
    seconds = time.monotonic() - started
    for application in (master, *workers):
        bed.yarn(f"apps/{application}/state", "PUT", {"state": "KILLED"})
    return seconds


def _submit(bed: Testbed, application: str) -> None:
    # It must stay, because a container that ends sets off an early heartbeat.
    command = f": > /tmp/{application}; exec sleep 300"
    request = {
        "application-id": application,
        "application-name": "floor",
        "resource": {"memory": 1024, "vCores": 1},
        "am-container-spec": {"commands": {"command": command}},
    }
    bed.yarn("apps", "POST", request)


def _has_started(bed: Testbed, application: str) -> bool:
    return any((node / "tmp" / application).exists() for node in bed.nodes)
