"""Takes a step whenever the benchmark says so. Contenders take turns, because a machine's speed drifts."""

import argparse
import time
from collections.abc import Callable
from multiprocessing.connection import Client

parser = argparse.ArgumentParser()
parser.add_argument("model", choices=("resnet", "unet", "transformer"))
parser.add_argument("batch", type=int)
parser.add_argument("style", help="`plain`, or a peer")
parser.add_argument("--gpu", action="store_true")
parser.add_argument("--cap", type=int, default=0, help="the most that TensorFlow's allocator may take, in M")
parser.add_argument("--goal", type=int, default=0, help="the peak that TFLMS is tuned for, in M")
parser.add_argument("--socket", required=True)
options = parser.parse_args()

# A GPU gets GPT-2's own sizes.
WIDTH, HEADS, LAYERS, TOKENS, WORDS = (768, 12, 12, 1024, 4096) if options.gpu else (256, 4, 12, 256, 256)
SIDE, CHANNELS = (64, (32, 64, 128, 256)) if options.gpu else (32, (8, 16, 32, 64))
PICTURE = 128
# At a usual rate, an untrained ResNet turns a difference in the last bit into one of 2% within four steps.
RATE = 1e-6 if options.model == "resnet" else 1e-3


def take_turns(step: Callable[[], float], **questions: Callable[[], float]) -> None:
    with Client(options.socket) as bench:
        for word in iter(bench.recv, "end"):
            started = time.perf_counter()
            answer = (questions | {"step": step})[word]()
            bench.send((answer, time.perf_counter() - started))
