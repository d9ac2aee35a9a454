"""Loads the Grappler plugin, and answers it."""

import ctypes
import os
import sys
import threading
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.load_library import load_pluggable_device_library

from . import tensorflow_item, tensorflow_pool, tensorflow_script, tensorflow_step
from .tensorflow_script import GRADIENT_MARK

CLOSE_ON_EXEC = 1

_planning = threading.Lock()
_thread = threading.local()


def _rewrite(item: int, data: int, size: int, rewritten: Any) -> int:
    try:
        serialized = ctypes.string_at(data, size)
        if GRADIENT_MARK.encode() not in serialized:
            return 0
        graph = tf.compat.v1.GraphDef.FromString(serialized)
        if not any(GRADIENT_MARK in node.attr for node in graph.node):
            return 0
        with _planning:
            outputs, fetched = tensorflow_item.output_properties(item, graph), tensorflow_item.fetched_nodes(item)
            rewritten[0] = _thread.graph = tensorflow_step.planned(graph, outputs, fetched).SerializeToString()
        return len(_thread.graph)
    except BaseException as fault:
        # Grappler would log a plugin's error, and go on with the graph as it was.
        sys.stdout.flush()
        print(fault if isinstance(fault, SystemExit) else traceback.format_exc(), file=sys.stderr, flush=True)
        os._exit(1)


_Rewrite = ctypes.CFUNCTYPE(
    ctypes.c_size_t, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.POINTER(ctypes.c_char_p)
)
_callback = _Rewrite(_rewrite)


def attach(_: ModuleType) -> None:
    for device_type in (b"CPU", b"GPU"):
        # From memory, since the folder may forbid running programs. Portable Pythons lack os.memfd_create.
        plugin = ctypes.CDLL(None).memfd_create(b"muster-grappler", CLOSE_ON_EXEC)
        with os.fdopen(plugin, "wb", closefd=False) as file:
            file.write(Path(os.environ["MUSTER_FIT_FOLDER"], "grappler.so").read_bytes())
        ctypes.CDLL(f"/proc/self/fd/{plugin}").muster_fit_serve(device_type, _callback)
        load_pluggable_device_library(f"/proc/self/fd/{plugin}")
    tensorflow_script.adapt()
    tensorflow_pool.grow_at_the_start()
