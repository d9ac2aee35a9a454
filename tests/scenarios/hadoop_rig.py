"""Ways to vary a Hadoop client's site files, and to disturb the secure cluster."""

import contextlib
import shlex
import shutil
import socket
import subprocess
import threading
from pathlib import Path
from xml.etree import ElementTree

from harness import eventually, proc

from tools.cluster.daemons import Daemons, kill
from tools.cluster.hadoop import web, write_settings
from tools.cluster.secure_yarn import PAIR, SERVICE


def setting(client, name):
    files = Path(client.site.variables["HADOOP_CONF_DIR"]).glob("*-site.xml")
    (value,) = (found.text for file in files for found in ElementTree.parse(file).findall(f"*[name='{name}']/value"))
    return value


def own_site_files(client, settings=None):
    """Gives the client its own copy of the site files, in which `settings` stand over the cluster's."""
    folder = Path(shutil.copytree(client.variables["HADOOP_CONF_DIR"], client.home / "conf"))
    (folder / "yarn-site.xml").rename(folder / "cluster.xml")
    write_settings(folder / "yarn-site.xml", settings or {}, includes=["cluster.xml"])
    client.variables["HADOOP_CONF_DIR"] = str(folder)
    return folder


def name_node_bean(client, name, bean):
    url = "https://" + setting(client, f"dfs.namenode.https-address.{SERVICE}.{name}")
    authority = Path(client.site.variables["HADOOP_CONF_DIR"], "ca.pem")
    query = f"Hadoop:service=NameNode,name={bean}"
    return web.call_with_kerberos(client.site.variables, authority, f"{url}/jmx", qry=query)["beans"][0]


class Relay:
    """Passes connections on to a server, and keeps what each of them sent."""

    def __init__(self, server):
        self._server = int(server.partition(":")[2])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"localhost:{self._listener.getsockname()[1]}"
        self.sent = []
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._server))
                self.sent.append(bytearray())
                for way in ((client, server, self.sent[-1]), (server, client, bytearray())):
                    threading.Thread(target=self._copy, args=way, daemon=True).start()

    @staticmethod
    def _copy(source, target, kept):
        with source, contextlib.suppress(OSError):
            while data := source.recv(65536):
                kept += data
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


class Pair:
    """An active daemon and its standby."""

    def __init__(self, client, daemon, admin):
        self._folder = Path(client.site.variables["HADOOP_CONF_DIR"]).parent / "daemons"
        self._daemon = daemon
        self._admin = shlex.split(client.site.variables[admin])
        self._started_as = {name: self._words(name, "cmdline") for name in PAIR}
        self._env = dict(word.split("=", 1) for word in self._words(PAIR[0], "environ"))
        self._disturbed = set()
        self._active = PAIR[0]

    def log(self, name):
        return (self._folder / f"{self._daemon}-{name}.log").read_text()

    def crash(self, name):
        kill(self._pid(name))
        self._disturbed.add(name)
        if self._active == name:
            self._active = None

    def restart(self, name, settings):
        """Leaves it as a standby, with these settings changed."""
        self.crash(name)
        command = self._started_as[name] + [f"-D{key}={value}" for key, value in settings.items()]
        Daemons(self._folder).start(f"{self._daemon}-{name}", command, self._env)
        eventually(lambda: self._is_ready(name), f"the start of {name}")

    def stand_down(self):
        if self._active:
            assert self._order("-transitionToStandby", self._active)
        self._active = None

    def activate(self, name):
        self.stand_down()
        assert self._order("-transitionToActive", "--forceactive", name)
        self._active = name

    def restore(self):
        for name in sorted(self._disturbed):
            self.restart(name, {})
        self._disturbed.clear()
        if self._active != PAIR[0]:
            self.activate(PAIR[0])

    def _is_ready(self, name):
        return self._order("-getServiceState", name)

    def _order(self, *words):
        return subprocess.run([*self._admin, *words]).returncode == 0

    def _pid(self, name):
        return int((self._folder / f"{self._daemon}-{name}.pid").read_text().split()[0])

    def _words(self, name, file):
        return proc(self._pid(name), file).decode().split("\0")[:-1]


class NameNodes(Pair):
    def __init__(self, client):
        super().__init__(client, "name-node", "MUSTER_TEST_HDFS_ADMIN")
        self._client = client

    def _is_ready(self, name):
        with contextlib.suppress(OSError, IndexError):
            state = name_node_bean(self._client, name, "FSNamesystemState")
            return state["NumLiveDataNodes"] and not state["NumStaleStorages"]
        return False
