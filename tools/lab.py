"""`./dev demo lab`, and the model that the page's tests and benchmark share with it."""

import secrets
import subprocess
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from tools.cache import cached
from tools.paths import BINARY, ROOT
from tools.pythons import tensorflow_python
from tools.shell import Failure, Word, output, run, say
from tools.throttle import throttled

SCRIPT = ROOT / "examples/softmax.py"
STEPS = "zoom=160,gray,level,invert,binarize=64,center=28"

# The part of each period in which a worker runs. The first always does.
TURNS = {"1": (0.0, 0.7), "2": (0.5, 0.95), "3": (0.1, 0.35), "4": (0.7, 0.82)}
PERIOD_SECONDS = 0.008


def model() -> Path:
    recipe = SCRIPT.read_text() + (ROOT / "uv.lock").read_text()
    return cached("lab-model", recipe, lambda folder: output(tensorflow_python(), SCRIPT, folder))


def demo() -> None:
    python = tensorflow_python()
    run(BINARY, "run", "--python", python, SCRIPT.name, "softmax-model", cwd=SCRIPT.parent)
    mark = f"MUSTER_LAB={secrets.token_hex(8)}"
    command: list[Word] = [BINARY, "web", "softmax-model", "--prepare", STEPS]
    command += ["--workers", "5", "--cpus", "1", "--python", python, "--env", mark]
    # Ctrl-C reaches both. The throttle ends first, so that no worker is left stopped.
    with subprocess.Popen(command, cwd=SCRIPT.parent, stdout=subprocess.PIPE, text=True) as page:
        try:
            with throttled(TURNS, PERIOD_SECONDS, lambda index: _worker(mark, index)), suppress(KeyboardInterrupt):
                for link in page.stdout or ():
                    say("four of the five workers are held to 70, 45, 25 and 12% of their time")
                    print(link, end="", flush=True)
                    threading.Thread(target=webbrowser.open, args=[link.strip()], daemon=True).start()
        except BaseException:
            page.terminate()
            raise
    if page.returncode != 0:
        raise Failure(f"`muster web` exited with {page.returncode}")


def _worker(mark: str, index: str) -> int | None:
    wanted = {mark.encode(), f"MUSTER_INDEX={index}".encode()}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_worker = (process / "cmdline").read_bytes().startswith(b"muster-model\0")
            if is_worker and wanted <= set((process / "environ").read_bytes().split(b"\0")):
                return int(process.name)
    return None
