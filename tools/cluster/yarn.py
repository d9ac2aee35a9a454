"""HDFS and YARN, with two bare NodeManagers of 8G and four cores. The second has the label `fast`."""

import getpass
from pathlib import Path

from tools.cluster import nodes
from tools.cluster.daemons import Daemons
from tools.cluster.hadoop import LABEL, Site
from tools.cluster.hadoop.web import call
from tools.shell import Word, output, require

NAME_NODE = "hdfs.server.namenode.NameNode"
DATA_NODE = "hdfs.server.datanode.DataNode"
RESOURCE_MANAGER = "yarn.server.resourcemanager.ResourceManager"
NODE_MANAGER = "yarn.server.nodemanager.NodeManager"


def start(folder: Path, daemons: Daemons) -> dict[str, str]:
    site = Site(folder)
    cluster = [nodes.Node(folder, name) for name in ("node-1", "node-2")]
    _start_daemons(site, cluster, daemons)
    hdfs, yarn = f"http://{site.hdfs_web}", f"http://{site.yarn_web}"
    daemons.wait_until("the DataNode", lambda: _live_data_nodes(hdfs) == 1)
    daemons.wait_until("the NodeManagers", lambda: len(node_ids(yarn)) == len(cluster))
    call(f"{hdfs}/webhdfs/v1/user/{getpass.getuser()}", "PUT", op="MKDIRS")
    call(f"{yarn}/ws/v1/cluster/add-node-labels", "POST", {"nodeLabelInfo": [{"name": LABEL, "exclusivity": False}]})
    call(f"{yarn}/ws/v1/cluster/nodes/{node_ids(yarn)[-1]}/replace-labels", "POST", labels=LABEL)
    return {
        "HADOOP_CONF_DIR": str(site.folder),
        "MUSTER_TEST_HADOOP_CLASSPATH": site.class_path,
        "MUSTER_TEST_HDFS_WEB": hdfs,
        "MUSTER_TEST_YARN_WEB": yarn,
        **nodes.exports(folder, cluster),
    }


def node_ids(yarn_web: str) -> list[str]:
    running = call(f"{yarn_web}/ws/v1/cluster/nodes", states="RUNNING")["nodes"] or {}
    return sorted(node["id"] for node in running.get("node", []))


def _live_data_nodes(hdfs_web: str) -> int:
    beans = call(f"{hdfs_web}/jmx", qry="Hadoop:service=NameNode,name=FSNamesystemState")["beans"]
    return sum(bean["NumLiveDataNodes"] for bean in beans)


def _start_daemons(site: Site, cluster: list[nodes.Node], daemons: Daemons) -> None:
    java_home = require("java", "Java 25").parent.parent
    env = {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "LANG": "C.UTF-8",
        "JAVA_HOME": str(java_home),
        "HADOOP_CONF_DIR": str(site.folder),
    }

    def java(main: str, *arguments: str) -> list[Word]:
        options = ["-Xmx768m", "--add-opens=java.base/java.lang=ALL-UNNAMED", "-Djava.net.preferIPv4Stack=true"]
        return [java_home / "bin/java", *options, "-cp", site.class_path, f"org.apache.hadoop.{main}", *arguments]

    daemons.start("resource-manager", java(RESOURCE_MANAGER), env)
    output(*java(NAME_NODE, "-format", "-nonInteractive"))
    daemons.start("name-node", java(NAME_NODE), env)
    daemons.start("data-node", java(DATA_NODE), env)
    for node in cluster:
        disks = [f"-Dyarn.nodemanager.{kind}-dirs={node.folder / kind}" for kind in ("local", "log")]
        command = node.enter(java(NODE_MANAGER, *disks), visible=[site.folder, site.jars, java_home])
        daemons.start(node.name, command, env)
