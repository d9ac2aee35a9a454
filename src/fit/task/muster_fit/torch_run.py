"""Carries out a plan, once."""

from typing import Any

import torch
from torch import fx

from .planner import DROP, RUN, SWAP_OUT, Actions, refuse
from .torch_devices import DiskSwap, HostSwap, Transfer
from .torch_graph import tensors_of
from .torch_readers import Readers


class Run:
    """Only `tensors` refers to a buffer, so that dropping it there frees it."""

    def __init__(self, readers: Readers, swap: DiskSwap | HostSwap, given: dict[fx.Node, Any]) -> None:
        self.step, self.calls, self.swap, self.given = readers.step, readers.calls, swap, given
        self.tensors: dict[int, torch.Tensor] = {}
        self.layouts: dict[int, tuple[Any, ...]] = {}
        self.elsewhere: dict[int, Any] = {}  # Traced as on the device, but not, as a seed may be.
        self.leaving: dict[int, Transfer] = {}
        self.arriving: dict[int, Transfer] = {}
        self.watched: list[tuple[Any, int]] = []

    def perform(self, actions: Actions) -> None:
        for kind, subject in actions:
            if kind == RUN:
                self._run(self.step.nodes[subject])
            elif kind == DROP:
                for transfers in (self.leaving, self.arriving):
                    if subject in transfers:
                        transfers.pop(subject).wait()
                self.tensors.pop(subject, None)
            elif kind == SWAP_OUT:
                self._send(subject)
            else:
                self._fetch(subject)

    def watch(self, values: list[Any]) -> None:
        self.watched = [(tensor, tensor._version) for tensor in tensors_of(values) if not tensor.is_inference()]

    def check_watched(self) -> None:
        if any(tensor._version != version for tensor, version in self.watched):
            refuse(
                "an input or an output of the model was changed in place before the backward pass, which may need it",
                "Change a clone of it instead.",
            )

    def close(self) -> None:
        """Autograd takes a gradient as it is only if nothing else refers to it."""
        for held in (self.leaving, self.arriving, self.tensors, self.given, self.watched):
            held.clear()

    def tensor(self, buffer: int) -> Any:
        if buffer in self.arriving:
            self.arriving.pop(buffer).wait()
        return self.tensors[buffer]

    def _run(self, node: fx.Node | None) -> None:
        if node is None:
            return
        result, traced = self.calls[node](self), node.meta.get("val")
        if isinstance(traced, (tuple, list)):
            # A kernel may leave out a part that nobody asked for, or give one that tracing left out.
            made = [real for real, fake in zip(result, traced, strict=True) if isinstance(fake, torch.Tensor)]
        else:
            made = [result] if isinstance(result, torch.Tensor) else []
        for buffer, tensor in zip(self.step.made[node], made, strict=True):
            self.tensors.setdefault(buffer, tensor)

    def _send(self, buffer: int) -> None:
        tensor = self.tensors[buffer]
        if tensor is None or tensor.device != self.step.device:
            self.elsewhere[buffer] = tensor
            return
        if tensor.untyped_storage().nbytes() > self.step.graph.buffers[buffer].size:
            refuse("an operation gave a larger tensor than PyTorch had traced", "Run this job without --fit.")
        self.layouts[buffer] = tensor.dtype, tensor.storage_offset(), tensor.shape, tensor.stride()
        self.leaving[buffer] = self.swap.send(buffer, tensor.untyped_storage())

    def _fetch(self, buffer: int) -> None:
        if buffer in self.elsewhere:
            self.tensors[buffer] = self.elsewhere[buffer]
            return
        dtype, *geometry = self.layouts[buffer]
        storage, self.arriving[buffer] = self.swap.fetch(buffer)
        self.tensors[buffer] = torch.empty(0, dtype=dtype, device=self.step.device).set_(storage, *geometry)
