"""A standalone Spark master, and two bare workers of 8G and four cores."""

import json
import sys
import urllib.request
from pathlib import Path
from typing import Any

from tools.cache import cached
from tools.cluster import nodes
from tools.cluster.daemons import Daemons, free_ports
from tools.pythons import uv
from tools.shell import Word, output, require

RELEASE = "pyspark==4.3.0"
CONNECT_RELEASE = "pyspark-client==4.3.0"
LOOPBACK = "127.0.0.1"
WORKERS = ("node-1", "node-2")

# These JVMs are short-lived or idle, so compiling well costs more than it gains.
LEAN_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true")


def packages(release: str = RELEASE, name: str = "spark") -> Path:
    """A folder for PYTHONPATH. Its `pyspark` is a whole Spark home."""

    def install(folder: Path) -> None:
        output(uv(), "pip", "install", "--no-config", "--python", sys.executable, "--target", folder, release)

    return cached(name, release, install)


def start(folder: Path, daemons: Daemons) -> dict[str, str]:
    home = packages() / "pyspark"
    java_home = require("java", "Java 25").parent.parent
    ports = free_ports()
    port, web_port = next(ports), next(ports)
    master, web = f"spark://{LOOPBACK}:{port}", f"http://{LOOPBACK}:{web_port}"
    shared = {
        "JAVA_HOME": str(java_home),
        "SPARK_HOME": str(home),
        "SPARK_CONF_DIR": str(_configure(folder / "conf", master, web_port)),
        "SPARK_LOCAL_IP": LOOPBACK,
    }
    env = shared | {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "SPARK_DAEMON_JAVA_OPTS": " ".join(LEAN_JVM)}

    def daemon(main: str, port: int, web_port: int, *arguments: Word) -> list[Word]:
        listening = ["--host", LOOPBACK, "--port", str(port), "--webui-port", str(web_port)]
        return [home / "bin/spark-class", f"org.apache.spark.deploy.{main}", *listening, *arguments]

    daemons.start("master", daemon("master.Master", port, web_port), env)
    daemons.wait_until("the master", lambda: state(web)["status"] == "ALIVE")
    cluster = [nodes.Node(folder, name) for name in WORKERS]
    for node in cluster:
        size = ["--cores", "4", "--memory", "8G"]
        worker = daemon("worker.Worker", next(ports), next(ports), *size, "--work-dir", node.folder / "work", master)
        daemons.start(node.name, node.enter(worker, visible=[home, folder / "conf", java_home]), env)
    daemons.wait_until("the workers", lambda: state(web)["aliveworkers"] == len(cluster))
    return {
        **shared,
        "MUSTER_TEST_SPARK_MASTER": master,
        "MUSTER_TEST_SPARK_WEB": web,
        "MUSTER_TEST_SPARK_PACKAGES": str(home.parent),
        **nodes.exports(folder, cluster),
    }


def state(web: str) -> Any:
    """The master's workers and applications."""
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(f"{web}/json/", timeout=60) as reply:
        return json.load(reply)


def _configure(folder: Path, master: str, web_port: int) -> Path:
    settings = {
        "spark.master": master,
        "spark.master.rest.enabled": "false",
        "spark.master.ui.port": web_port,
        "spark.driver.host": LOOPBACK,
        "spark.driver.extraJavaOptions": " ".join(LEAN_JVM),
        "spark.executor.extraJavaOptions": " ".join(LEAN_JVM),
    }
    folder.mkdir()
    (folder / "spark-defaults.conf").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    return folder
