"""A Mesos master that wants a credential, and three bare agents of 8G and four cores.

`node-2` keeps half of its cores and memory for the role `research`, and `gpu-1` offers two GPUs that it does not have.
"""

import json
import os
import secrets
import urllib.request
from pathlib import Path
from typing import Any

from tools.cluster import nodes
from tools.cluster.daemons import Daemons, free_ports
from tools.cluster.mesos.programs import programs

PRINCIPAL = "tester"
AGENTS = {
    "node-1": "cpus:4;mem:8192;ports:[31000-31099]",
    "node-2": "cpus:2;mem:4096;cpus(research):2;mem(research):4096;ports:[31100-31199]",
    "gpu-1": "cpus:4;mem:8192;gpus:2;ports:[31200-31299]",
}
COMMON = {
    "PATH": "/usr/bin:/bin",
    "LIBPROCESS_IP": "127.0.0.1",
    "LIBPROCESS_NUM_WORKER_THREADS": "4",
    "MESOS_HOSTNAME": "localhost",
}


def start(folder: Path, daemons: Daemons) -> dict[str, str]:
    installed = programs()
    ports = free_ports()
    master = f"127.0.0.1:{next(ports)}"
    credential = {"principal": PRINCIPAL, "secret": secrets.token_hex()}
    for name in ("credential", "credentials"):
        (folder / name).touch(mode=0o600)
    (folder / "credential").write_text(json.dumps(credential))
    (folder / "credentials").write_text(json.dumps({"credentials": [credential]}))
    (folder / "master.json").write_text(json.dumps(_master_variables(folder, master)))
    start_master(folder, daemons)

    cluster = [nodes.Node(folder, name) for name in AGENTS]
    addresses = [f"127.0.0.1:{next(ports)}" for _ in cluster]
    for node, address in zip(cluster, addresses, strict=True):
        command = node.enter([installed / "mesos-daemon"], visible=[installed])
        daemons.start(node.name, command, _agent_variables(node, address, master, installed))
    daemons.wait_until("the agents", lambda: len(read(master, "/master/slaves")["slaves"]) == len(cluster))
    return {
        "MESOS_MASTER": master,
        "MESOS_CREDENTIAL": str(folder / "credential"),
        "MUSTER_TEST_MESOS_STANDBY": addresses[0],
        **nodes.exports(folder, cluster),
    }


def start_master(folder: Path, daemons: Daemons) -> None:
    """Also starts it again after it has ended."""
    variables = json.loads((folder / "master.json").read_text())
    daemons.start("master", [programs() / "mesos-daemon"], variables)
    address = f"127.0.0.1:{variables['LIBPROCESS_PORT']}"
    daemons.wait_until("the master", lambda: "elected_time" in read(address, "/master/state"))


def read(address: str, page: str, form: bytes | None = None) -> Any:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(f"http://{address}{page}", form, timeout=60) as reply:
        return json.loads(reply.read() or "null")


def _master_variables(folder: Path, address: str) -> dict[str, str]:
    nobody = {"type": "NONE"}
    rules = {
        "register_frameworks": [{"principals": nobody, "roles": {"values": ["closed"]}}],
        "run_tasks": [{"principals": nobody, "users": {"values": ["daemon"]}}],
    }
    return COMMON | {
        "LIBPROCESS_PORT": address.partition(":")[2],
        "MESOS_WORK_DIR": str(folder),
        "MESOS_NUM_SLAVES": "0",
        "MESOS_AUTHENTICATE_HTTP_FRAMEWORKS": "true",
        "MESOS_HTTP_FRAMEWORK_AUTHENTICATORS": "basic",
        "MESOS_CREDENTIALS": str(folder / "credentials"),
        "MESOS_ROLES": "research,closed",
        "MESOS_ACLS": json.dumps(rules),
        "MESOS_AGENT_PING_TIMEOUT": "4secs",  # Without ZooKeeper, agents find a new master after five of these.
    }


def _agent_variables(node: nodes.Node, address: str, master: str, installed: Path) -> dict[str, str]:
    return COMMON | {
        "LEADER": f"master@{master}",
        "LIBPROCESS_PORT": address.partition(":")[2],
        "MESOS_HOSTNAME": node.name,
        "MESOS_WORK_DIR": str(node.folder / "mesos"),
        "MESOS_REGISTRY": "in_memory",
        "MESOS_RESOURCES": AGENTS[node.name] + ";disk:1024",
        "MESOS_LAUNCHER": "posix",
        "MESOS_LAUNCHER_DIR": str(installed),
        "MESOS_ISOLATION": "posix/cpu,posix/mem",
        "MESOS_SYSTEMD_ENABLE_SUPPORT": "false",
        "MESOS_SWITCH_USER": str(os.geteuid() == 0).lower(),
        "MESOS_REGISTRATION_BACKOFF_FACTOR": "10ms",
    }
