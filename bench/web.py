"""The page: 15 computations on five local devices, and a job of 500 tasks with a million lines."""

import base64
import json
import os
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench.client import private_folders
from bench.environments import SCRIPTS
from bench.figures import Figure, median, under
from bench.testbed import wait_for
from tools import browser, lab
from tools.paths import BINARY, VENV
from tools.shell import Failure, Word, output

DOWNLOADS = (browser.chromium, browser.python, lab.model)
PARTS = ("runs", "job")
SAMPLES_PER_ROUND = 10
COUNTS = {f"worker-{number}": number + 1 for number in range(5)}
MODES = ("between-graph", "in-graph")
TASK = "seq -f 'step %g of 2000: loss 0.4321, accuracy 0.8765, 1234 examples a second' 2000; exec sleep 3600"


def measure(rounds: int, *only: str) -> list[Figure]:
    figures = []
    for part in only or PARTS:
        with tempfile.TemporaryDirectory() as name:
            figures += {"runs": _runs, "job": _job}[part](Path(name), rounds * SAMPLES_PER_ROUND)
    return figures


def _runs(home: Path, times: int) -> list[Figure]:
    picture = home / "two.jpg"
    output(VENV / "bin/python", SCRIPTS / "web/photograph.py", picture)
    with _page(home, lab.model(), "--prepare", lab.STEPS, "--workers", "5", "--python", VENV) as link:
        wait_for("the devices", lambda: all(one["state"] == "up" for one in _call(link, "lab")["devices"]))
        calls = {mode: [_call_milliseconds(link, picture, mode) for _ in range(times + 1)][1:] for mode in MODES}
        clicks = _browse("runs", link, picture, times)
    return [
        *(under(50, median(f"15 computations at the API, {mode}", calls[mode], "ms")) for mode in MODES),
        *(under(100, median(f"From click to result, {mode}", clicks[mode], "ms")) for mode in MODES),
    ]


def _call_milliseconds(link: str, picture: Path, mode: str) -> float:
    request = {"input": {"b64": base64.b64encode(picture.read_bytes()).decode()}, "counts": COUNTS, "replication": mode}
    started = time.perf_counter()
    computations = _call(link, "lab/runs", request)["computations"]
    elapsed = time.perf_counter() - started
    if Counter(one["device"] for one in computations if one["label"] == 2) != COUNTS:
        raise Failure(f"these are not the 15 right answers: {computations}")
    return elapsed * 1000


def _job(home: Path, times: int) -> list[Figure]:
    def muster(*words: Word) -> str:
        return output(BINARY, *words, env=private_folders(home), cwd=home)

    job = muster("run", "--detach", "--workers", "500", "sh", "-c", TASK).strip()
    try:
        wait_for("the whole log", lambda: muster("logs", job).count("\n") == 1_000_000)
        with _page(home) as link:
            samples = _browse("job", link, job, times)
    finally:
        muster("rm", "--force", job)
    return [
        Figure("500 tasks, a million lines: opening the job", samples["open"][0], "ms"),
        under(200, median("Scrolling to any place in the log", samples["scroll"], "ms")),
        under(500, median("Searching all of it", samples["search"], "ms")),
        under(200, Figure("The longest gap between frames", samples["freeze"][0], "ms")),
    ]


@contextmanager
def _page(home: Path, *words: Word) -> Iterator[str]:
    variables = os.environ | private_folders(home)
    with subprocess.Popen([BINARY, "web", *words], env=variables, cwd=home, stdout=subprocess.PIPE, text=True) as child:
        try:
            if not (link := next(iter(child.stdout or ()), "").strip()):
                raise Failure("`muster web` did not start")
            yield link
        finally:
            child.terminate()


def _call(link: str, path: str, body: object = None) -> Any:
    with urllib.request.urlopen(f"{link}api/{path}", json.dumps(body).encode() if body else None) as reply:
        return json.load(reply)


def _browse(part: str, link: str, subject: Word, times: int) -> dict[str, list[float]]:
    script: list[Word] = [browser.VENV / "bin/python", SCRIPTS / "web/browse.py"]
    return dict(json.loads(output(*script, part, link, subject, str(times), browser.chromium(), *browser.ISOLATION)))
