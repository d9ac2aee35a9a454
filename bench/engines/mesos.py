"""The least framework that starts two command tasks. It runs in this process, so it has no start-up to pay for."""

import base64
import getpass
import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection, HTTPResponse
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from bench.engines.engine import HOME, MEGABYTES, ONE_PER_NODE, Shipping
from bench.engines.venv_pack import FOLDER, run_command
from tools.cluster.mesos import read
from tools.cluster.mesos.programs import programs
from tools.shell import Failure, remove

# The third agent keeps half of its memory for a role.
HOSTS = ("node-1", "gpu-1")
FRAMEWORKS = "mesos/agents/0/work/slaves/*/frameworks"


class Mesos(Shipping):
    kind = "mesos"
    starter = "a bare framework"
    carrier = "the fetcher (a stand-in: curl)"
    muster_options = (*ONE_PER_NODE, "--hosts", ",".join(HOSTS))

    def __init__(self, exports: dict[str, str]) -> None:
        super().__init__(exports)
        self.nodes = [node for node in self.nodes if node.name in HOSTS]

    @staticmethod
    def install() -> None:
        programs()

    def is_empty(self) -> bool:
        agents = read(self.exports["MESOS_MASTER"], "/master/slaves")["slaves"]
        return not any(agent["used_resources"]["mem"] for agent in agents)

    def clear_sandboxes(self) -> None:
        for node in self.nodes:
            remove(*node.glob(f"{FRAMEWORKS}/*/executors/*/runs/*/{FOLDER}*"))

    def run_installed(self, script: str) -> str:
        return self._run(f"cd {HOME} && {run_command(script)}", [])

    def run_packed(self, archive: Path, script: Path) -> str:
        """The real fetcher unpacks with `tar` too."""
        with _serving(self.client) as address:
            urls = [f"http://{address}/{file.relative_to(self.client)}" for file in (archive, script)]
            return self._run(run_command(script.name, archive.name), urls)

    def _run(self, command: str, urls: Sequence[str]) -> str:
        framework = Framework(self.exports["MESOS_MASTER"], Path(self.exports["MESOS_CREDENTIAL"]))
        states = framework.run({"value": f"exec > log 2>&1; {command}", "uris": [{"value": url} for url in urls]})
        logs = f"{FRAMEWORKS}/{framework.id}/executors/*/runs/latest/log"
        printed = "".join(log.read_text() for node in self.nodes for log in node.glob(logs))
        if set(states) != {"TASK_FINISHED"}:
            raise Failure(f"the tasks ended as {', '.join(states)}:\n{printed}")
        return printed


class Framework:
    def __init__(self, master: str, credential: Path) -> None:
        self._master = master
        login = json.loads(credential.read_text())
        secret = base64.b64encode(f"{login['principal']}:{login['secret']}".encode()).decode()
        self._headers = {"Content-Type": "application/json", "Authorization": f"Basic {secret}"}
        self.id = ""

    def run(self, command: object) -> list[str]:
        """Runs a task on each of HOSTS, and returns the states in which they ended."""
        waiting, ended = set(HOSTS), dict[str, str]()
        with self._subscription() as events:
            while len(ended) < len(HOSTS):
                event = _next_event(events)
                for offer in event.get("offers", {}).get("offers", []):
                    if offer["hostname"] in waiting:
                        waiting.remove(offer["hostname"])
                        self._launch(offer, command)
                if status := event.get("update", {}).get("status"):
                    if "uuid" in status:
                        self._call("ACKNOWLEDGE", {key: status[key] for key in ("agent_id", "task_id", "uuid")})
                    if status["state"] not in ("TASK_STARTING", "TASK_RUNNING"):
                        ended[status["task_id"]["value"]] = status["state"]
        return list(ended.values())

    @contextmanager
    def _subscription(self) -> Iterator[HTTPResponse]:
        """Mesos tears down a framework with no failover timeout once its subscription closes."""
        info = {"user": getpass.getuser(), "name": "bench", "capabilities": [{"type": "GPU_RESOURCES"}]}
        with self._post({"type": "SUBSCRIBE", "subscribe": {"framework_info": info}}) as events:
            self._headers["Mesos-Stream-Id"] = events.headers["Mesos-Stream-Id"]
            self.id = _next_event(events)["subscribed"]["framework_id"]["value"]
            yield events

    def _launch(self, offer: Any, command: object) -> None:
        amounts = {"cpus": 1, "mem": MEGABYTES}
        task = {
            "name": offer["hostname"],
            "task_id": {"value": offer["hostname"]},
            "agent_id": offer["agent_id"],
            "resources": [{"name": name, "type": "SCALAR", "scalar": {"value": n}} for name, n in amounts.items()],
            "command": command,
        }
        launch = {"type": "LAUNCH", "launch": {"task_infos": [task]}}
        self._call("ACCEPT", {"offer_ids": [offer["id"]], "operations": [launch]})

    def _call(self, name: str, details: object) -> None:
        with self._post({"framework_id": {"value": self.id}, "type": name, name.lower(): details}):
            pass

    @contextmanager
    def _post(self, call: object) -> Iterator[HTTPResponse]:
        with closing(HTTPConnection(self._master, timeout=60)) as connection:
            connection.request("POST", "/master/api/v1/scheduler", json.dumps(call), self._headers)
            with connection.getresponse() as reply:
                if reply.status >= 300:
                    raise Failure(f"Mesos answered {reply.status}: {reply.read().decode()}")
                yield reply


def _next_event(events: HTTPResponse) -> Any:
    return json.loads(events.read(int(events.readline())))


class _FileSender(SimpleHTTPRequestHandler):
    def copyfile(self, source: Any, outputfile: Any) -> None:
        """In the kernel, as a real web server does."""
        self.connection.sendfile(source)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@contextmanager
def _serving(folder: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_FileSender, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
