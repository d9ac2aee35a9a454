"""YARN as companies run it: Kerberos, protected RPC, HTTPS, and a standby for the NameNode and the ResourceManager.

The daemons take all three RPC protection levels, so a client's own site files choose. Failover is by hand.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools import packages
from tools.cluster import nodes, yarn
from tools.cluster.daemons import Daemons
from tools.cluster.hadoop import Settings, Site, certificates, web, write_settings
from tools.cluster.hadoop.programs import DATA_NODE, NAME_NODE, RESOURCE_MANAGER, Programs
from tools.cluster.hadoop.realm import REALM, Realm
from tools.shell import join, output

SERVICE = "warehouse"
PAIR = ("first", "second")
# Hadoop knows her by another name than Kerberos does.
PRINCIPAL, USER = "ann.lee", "ann"
HDFS_ADMIN = "hdfs.tools.DFSHAAdmin"
YARN_ADMIN = "yarn.client.cli.RMAdminCLI"


def start(folder: Path, daemons: Daemons) -> dict[str, str]:
    packages.install("curl", "openssl")
    site = Site(folder)
    realm = Realm(folder / "realm", site.folder / "krb5.conf", next(site.ports), daemons)
    service_keys, user_keys = site.folder / "services.keytab", folder / "realm/user.keytab"
    for service in ("hdfs", "yarn", "HTTP"):
        realm.add(f"{service}/localhost", service_keys)
    realm.add(PRINCIPAL, user_keys)
    certificates.issue(folder / "authority", site.folder)
    name_nodes, managers = _add_name_nodes(site, folder / "data"), _add_resource_managers(site)
    write_settings(site.folder / "security.xml", _security(service_keys))
    site.save(includes=["security.xml"])

    programs = Programs(site, daemons, [f"-Djava.security.krb5.conf={site.folder / 'krb5.conf'}"])
    cluster = _start_daemons(programs, folder / "data")
    admins = {
        name: realm.log_in(f"{name}/localhost", service_keys, folder / "realm" / name) for name in ("hdfs", "yarn")
    }
    as_hdfs = partial(web.call_with_kerberos, admins["hdfs"], site.folder / "ca.pem")
    for url in name_nodes:
        daemons.wait_until("the DataNode", partial(yarn.has_data_node, url, as_hdfs))
    for url in managers:
        daemons.wait_until("the ResourceManagers", partial(web.call, f"{url}/ws/v1/cluster/info"))
    tools = {"hdfs": programs.command(HDFS_ADMIN), "yarn": programs.command(YARN_ADMIN)}
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: output(*tools[name], "-transitionToActive", PAIR[0], env=admins[name]), tools))
    daemons.wait_until("the NodeManagers", lambda: len(yarn.node_ids(managers[0])) == len(cluster))
    home = f"{name_nodes[0]}/webhdfs/v1/user/{USER}"
    as_hdfs(home, "PUT", op="MKDIRS")
    as_hdfs(home, "PUT", op="SETOWNER", owner=USER)
    return {
        **yarn.exports(site, name_nodes[0], managers[0]),
        **nodes.exports(folder, cluster),
        **realm.log_in(PRINCIPAL, user_keys, folder / "realm/user"),
        "MUSTER_TEST_KEYTAB": str(user_keys),
        **{
            f"MUSTER_TEST_{name.upper()}_ADMIN": join("env", f"KRB5CCNAME={admins[name]['KRB5CCNAME']}", *tool)
            for name, tool in tools.items()
        },
    }


def _security(keytab: Path) -> Settings:
    settings: Settings = {
        "site.realm": REALM,
        "hadoop.security.authentication": "kerberos",
        "hadoop.security.auth_to_local": f"RULE:[1:$1]({PRINCIPAL})s/.*/{USER}/ DEFAULT",
        "hadoop.rpc.protection": "privacy,integrity,authentication",
    }
    for principal, keys, service in (
        ("dfs.namenode.kerberos.principal", "dfs.namenode.keytab.file", "hdfs"),
        ("dfs.datanode.kerberos.principal", "dfs.datanode.keytab.file", "hdfs"),
        ("dfs.web.authentication.kerberos.principal", "dfs.web.authentication.kerberos.keytab", "HTTP"),
        ("hadoop.http.authentication.kerberos.principal", "hadoop.http.authentication.kerberos.keytab", "HTTP"),
    ):
        settings |= {principal: f"{service}/_HOST@${{site.realm}}", keys: keytab}
    for daemon in ("resourcemanager", "nodemanager"):
        settings |= {f"yarn.{daemon}.principal": "yarn/_HOST@${site.realm}", f"yarn.{daemon}.keytab": keytab}
    return settings


def _add_name_nodes(site: Site, data: Path) -> list[str]:
    """Gives the URLs of their web servers."""
    site.core["fs.defaultFS"] = f"hdfs://{SERVICE}"
    proxies = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
    site.hdfs |= {
        "dfs.nameservices": SERVICE,
        f"dfs.ha.namenodes.{SERVICE}": ",".join(PAIR),
        f"dfs.client.failover.proxy.provider.{SERVICE}": proxies,
        "dfs.namenode.shared.edits.dir": f"file://{data}/edits",
        # A standby that restarts would wait for blocks whose deletion it learns of only at the next roll of the edits.
        "dfs.namenode.safemode.threshold-pct": 0,
        "dfs.http.policy": "HTTPS_ONLY",
        "dfs.block.access.token.enable": "true",
        "dfs.data.transfer.protection": "authentication",
    }
    for name in PAIR:
        site.hdfs[f"dfs.namenode.name.dir.{SERVICE}.{name}"] = f"file://{data / name}"
        for service in ("rpc", "http", "https"):
            site.hdfs[f"dfs.namenode.{service}-address.{SERVICE}.{name}"] = next(site.addresses)
    return [f"https://{site.hdfs[f'dfs.namenode.https-address.{SERVICE}.{name}']}" for name in PAIR]


def _add_resource_managers(site: Site) -> list[str]:
    store = "org.apache.hadoop.yarn.server.resourcemanager.recovery.FileSystemRMStateStore"
    settings = {
        "cluster-id": SERVICE,
        "ha.enabled": "true",
        "ha.rm-ids": ",".join(PAIR),
        "ha.automatic-failover.enabled": "false",
        "recovery.enabled": "true",
        "store.class": store,
        "fs.state-store.uri": "file://${hadoop.tmp.dir}/applications",
        # These two only shorten a failover.
        "connect.retry-interval.ms": 500,
        "work-preserving-recovery.scheduling-wait-ms": 1000,
    }
    site.yarn |= {f"yarn.resourcemanager.{key}": value for key, value in settings.items()}
    return [site.add_resource_manager(f".{name}") for name in PAIR]


def _start_daemons(programs: Programs, data: Path) -> list[nodes.Node]:
    for name in PAIR:
        programs.start(f"resource-manager-{name}", RESOURCE_MANAGER, f"-Dyarn.resourcemanager.ha.id={name}")
    output(*programs.command(NAME_NODE, f"-Ddfs.ha.namenode.id={PAIR[0]}", "-format", "-nonInteractive"))
    shutil.copytree(data / PAIR[0], data / PAIR[1])
    for name in PAIR:
        # YARN's pages stay open, so that tests can read them.
        options = [f"-Ddfs.ha.namenode.id={name}", "-Dhadoop.http.authentication.type=kerberos"]
        programs.start(f"name-node-{name}", NAME_NODE, *options)
    programs.start("data-node", DATA_NODE)
    return programs.start_nodes()
