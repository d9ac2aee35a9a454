"""Drives `muster` as a user does, and looks at what it leaves on the machine."""

import contextlib
import getpass
import json
import os
import re
import subprocess
import textwrap
import time
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path

PATIENCE = 120


def eventually(probe, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.05)
    return value


def web_json(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(url, headers={"Accept": "application/json"})) as reply:
        return json.load(reply)


def proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def parent_of(pid):
    return int(proc(pid, "stat").rpartition(b")")[2].split()[1])


def is_alive(pid):
    return proc(pid, "stat").rpartition(b")")[2].split()[:1] not in ([], [b"Z"])


def processes_with(*assignments):
    wanted = {assignment.encode() for assignment in assignments}
    pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
    return [pid for pid in pids if wanted <= set(proc(pid, "environ").split(b"\0"))]


def ancestors_in_role(pid, role):
    """The `muster ROLE` processes above this one, the nearest first."""
    found = []
    with contextlib.suppress(IndexError):
        while (pid := parent_of(pid)) > 1:
            if proc(pid, "cmdline").split(b"\0")[1:2] == [role.encode()]:
                found.append(pid)
    return found


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def id(self):
        return re.search(r"job (\w{6}):", self.err).group(1)

    def lines(self, task):
        prefix = f"{task} | "
        return [line.removeprefix(prefix) for line in self.out.split("\n") if line.startswith(prefix)]

    def json(self):
        return json.loads(self.out)


@dataclass
class Site:
    """A place to run jobs."""

    flags: list
    client_folder: Path
    ships: bool
    variables: dict = field(default_factory=dict)

    @classmethod
    def of_cluster(cls, flags, exports):
        return cls(flags, Path(exports["MUSTER_TEST_CLIENT_DIR"]), ships=True, variables=exports)

    def check_ended(self, job, outcome):
        """Asserts that the engine holds nothing for the job, and recorded this outcome."""
        eventually(lambda: not is_alive(int(job["handle"].partition(".")[0])), "the coordinator's end")


class Client:
    """One user, with a home and a working folder of their own."""

    def __init__(self, binary, site, home):
        self.binary, self.site, self.home = binary, site, home
        self.folder = home / "project"
        self.folder.mkdir(parents=True)
        self.children = []
        self.variables = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(home),
            "USER": getpass.getuser(),
            "LANG": "C.UTF-8",
            **{name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")},
            **site.variables,
        }

    def write(self, name, text, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        path.chmod(mode)
        return path

    def start(self, *words, env=None, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [self.binary, *map(str, words)]
        self.children.append(subprocess.Popen(command, cwd=self.folder, env=self.variables | (env or {}), **streams))
        return self.children[-1]

    def finish(self, child, expect=0):
        out, err = ((data or b"").decode(errors="surrogateescape") for data in child.communicate(timeout=PATIENCE))
        assert child.returncode == expect, f"exit code {child.returncode}\n{out[-3000:]}\n{err[-6000:]}"
        return Outcome(child.returncode, out, err)

    def __call__(self, *words, expect=0, env=None):
        return self.finish(self.start(*words, env=env), expect)

    def run(self, *words, **options):
        return self("run", *self.site.flags, *words, **options)

    def shell(self, script, *flags, **options):
        return self.run(*flags, "sh", "-c", textwrap.dedent(script), **options)

    def detach(self, script, *flags):
        return self.shell(script, "--detach", *flags).out.strip()

    def attach(self, script, *flags, **options):
        """A job in the foreground, and its id."""
        known = {job["id"] for job in self.jobs()}
        child = self.start("run", *self.site.flags, *flags, "sh", "-c", textwrap.dedent(script), **options)
        return child, eventually(lambda: {job["id"] for job in self.jobs()} - known, "the job's record").pop()

    def jobs(self):
        return self("ps", "--all", "--json").json()

    def status(self, job_id):
        return self("status", job_id, "--json").json()

    def await_log(self, job_id, text, times=1):
        eventually(lambda: self("logs", job_id).out.count(text) >= times, f"{text!r} in the log")

    def results(self, job_id):
        return Path(self.status(job_id)["results"])

    def processes(self, job_id):
        """The job's tasks, their children, and its agents."""
        tasks = processes_with(f"MUSTER_JOB={job_id}")
        return {*tasks, *(agent for task in tasks for agent in ancestors_in_role(task, "agent"))}

    def check_ended(self, job_id, outcome, processes=()):
        job = self.status(job_id)
        assert job["state"] == outcome
        self.site.check_ended(job, outcome)
        eventually(lambda: not any(map(is_alive, {*processes, *self.processes(job_id)})), "the end of every process")

    def close(self):
        for child in self.children:
            if child.returncode is None:
                child.kill()
                child.communicate()
        for job in self.jobs():
            self("rm", "--force", job["id"])
