"""Hadoop without its distribution: jars from Maven, and site files written for one test cluster."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from tools.cache import cached
from tools.cluster.daemons import free_ports
from tools.shell import output, require

type Settings = dict[str, object]

HERE = Path(__file__).parent
LABEL = "fast"


def jars() -> Path:
    pom = HERE / "pom.xml"

    def download(folder: Path) -> None:
        maven = require("mvn", "Maven 3.10")
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={folder}"]
        output(maven, "--batch-mode", "--quiet", "--file", pom, *goal)

    return cached("hadoop", pom.read_text(), download)


class Site:
    """The folder that HADOOP_CONF_DIR names. Whatever is not set here, the heartbeats above all, is stock."""

    def __init__(self, cluster: Path) -> None:
        self.folder = cluster / "conf"
        self.jars = jars()
        self.class_path = f"{self.folder}:{self.jars}/*"
        self.ports = free_ports()
        self.addresses = (f"localhost:{port}" for port in self.ports)
        self.core: Settings = {"hadoop.tmp.dir": cluster / "data"}
        self.hdfs = _data_node()
        self.yarn = _scheduling(self.class_path) | _node_manager()

        # The HDFS daemons want their pages on the class path, and the jars lack them.
        for pages in ("hdfs", "datanode", "static"):
            (self.folder / "webapps" / pages).mkdir(parents=True)
        shutil.copy(HERE / "log4j.properties", self.folder)

    def add_resource_manager(self, suffix: str = "") -> str:
        """Gives the URL of its web server."""
        services = ("", "scheduler.", "resource-tracker.", "admin.", "webapp.")
        self.yarn[f"yarn.resourcemanager.hostname{suffix}"] = "localhost"
        self.yarn |= {f"yarn.resourcemanager.{service}address{suffix}": next(self.addresses) for service in services}
        return f"http://{self.yarn[f'yarn.resourcemanager.webapp.address{suffix}']}"

    def save(self, includes: Sequence[str] = ()) -> None:
        for name, settings in {"core": self.core, "hdfs": self.hdfs, "yarn": self.yarn}.items():
            write_settings(self.folder / f"{name}-site.xml", settings, includes)
        write_settings(self.folder / "capacity-scheduler.xml", _queues())


def write_settings(file: Path, settings: Settings, includes: Sequence[str] = ()) -> None:
    root = ElementTree.Element("configuration")
    for name in includes:
        ElementTree.SubElement(root, "{http://www.w3.org/2001/XInclude}include", href=name)
    for key, value in settings.items():
        entry = ElementTree.SubElement(root, "property")
        ElementTree.SubElement(entry, "name").text = key
        ElementTree.SubElement(entry, "value").text = str(value)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)


def _data_node() -> Settings:
    services = ("address", "ipc.address", "http.address", "https.address")
    return {
        "dfs.replication": 1,
        "dfs.datanode.hostname": "localhost",
        **{f"dfs.datanode.{service}": "localhost:0" for service in services},
    }


def _scheduling(class_path: str) -> Settings:
    return {
        "yarn.scheduler.include-port-in-node-name": "true",
        "yarn.node-labels.enabled": "true",
        "yarn.node-labels.fs-store.root-dir": "file://${hadoop.tmp.dir}/labels",
        "yarn.application.classpath": class_path.replace(":", ","),
    }


def _node_manager() -> Settings:
    services = ("address", "localizer.address", "webapp.address")
    return {
        "yarn.nodemanager.hostname": "localhost",
        **{f"yarn.nodemanager.{service}": "localhost:0" for service in services},
        "yarn.nodemanager.resource.memory-mb": 8192,
        "yarn.nodemanager.resource.cpu-vcores": 4,
        "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": 100,
        # Neither TensorFlow nor a JVM fits in 2.1 times its memory of address space. Resident memory is checked.
        "yarn.nodemanager.vmem-check-enabled": "false",
        # With no cgroups to enforce limits, this has the NodeManager watch them itself.
        "yarn.nodemanager.resource.memory.enforced": "false",
    }


def _queues() -> Settings:
    """`default` may fill the cluster. `small` holds 3G: an ApplicationMaster and one worker of 2G."""
    small = 100 * 3 / 8
    settings: Settings = {
        "maximum-am-resource-percent": 0.75,
        "root.queues": "default,small",
        "root.default.user-limit-factor": 2,
        # Requests without a label spill onto a non-exclusive node whatever their queue's maximum.
        "root.small.default-node-label-expression": LABEL,
    }
    for partition in ("", f".accessible-node-labels.{LABEL}"):
        settings |= {
            f"root{partition}.capacity": 100,
            f"root.default{partition}.capacity": 100 - small,
            f"root.small{partition}.capacity": small,
            f"root.small{partition}.maximum-capacity": small,
        }
    return {f"yarn.scheduler.capacity.{key}": value for key, value in settings.items()}
