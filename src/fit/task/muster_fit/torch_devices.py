"""How PyTorch's storages leave a device and come back, and how work on it is measured."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate
from typing import Any, Protocol

import torch

from .disk_costs import measure_disk
from .planner import SAMPLE_SIZE, Graph, LinkFigures, refuse
from .swap_file import PAGE, SwapFile, whole_pages


class Transfer(Protocol):
    def wait(self) -> None: ...


class DiskTransfer:
    def __init__(self, work: Future[None], storage: torch.UntypedStorage) -> None:
        self.work, self.storage = work, storage

    def wait(self) -> None:
        self.work.result()

    def __del__(self) -> None:
        # A step may be abandoned, and the disk must not be left with freed memory.
        self.work.exception()


class DiskSwap:
    def __init__(self, sizes: dict[int, int]) -> None:
        self.places: dict[int, int] = {}
        end = 0
        for buffer, size in sizes.items():
            self.places[buffer], end = end, end + whole_pages(size)
        self.file = SwapFile(end)
        self.extents: dict[int, tuple[int, int]] = {}
        self.thread = ThreadPoolExecutor(1, "muster-swap")

    def send(self, buffer: int, storage: torch.UntypedStorage) -> Transfer:
        address, size = storage.data_ptr(), storage.nbytes()
        self.extents[buffer] = address % PAGE, size
        return DiskTransfer(self.thread.submit(self.file.move, True, address, size, self.places[buffer]), storage)

    def fetch(self, buffer: int) -> tuple[torch.UntypedStorage, Transfer]:
        skew, size = self.extents[buffer]
        pages = torch.UntypedStorage(whole_pages(size) + PAGE)
        start = -pages.data_ptr() % PAGE + skew
        work = self.thread.submit(self.file.move, False, pages.data_ptr() + start, size, self.places[buffer])
        return pages[start : start + size], DiskTransfer(work, pages)


class Cpu:
    headroom_percent = 2
    swap = DiskSwap
    measure_link = staticmethod(measure_disk)

    def name(self) -> str:
        return f"cpu, {torch.get_num_threads()} threads"

    def allocation(self, size: int) -> int:
        """A storage that comes back from the disk is padded to whole pages."""
        return whole_pages(size) + PAGE if size >= PAGE else size

    def allocated(self) -> int:
        return 0

    def free(self) -> int | None:
        return None

    def seconds(self, work: Callable[[], object]) -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    def peak(self, work: Callable[[], object]) -> int:
        # The CPU allocator keeps no figures, but tells a profiler of each block.
        autograd = torch.autograd
        if autograd._profiler_enabled():
            refuse("--fit cannot measure the step while a profiler runs", "Start the profiler after the first step.")
        state, extras = autograd.ProfilerState.CPU, torch._C._profiler._ExperimentalConfig()
        autograd._enable_profiler_legacy(autograd.ProfilerConfig(state, False, True, False, False, False, extras))
        try:
            work()
        finally:
            threads = autograd._disable_profiler_legacy()
        changes = (event.cpu_memory_usage() for events in threads for event in events if event.kind() == "memory_alloc")
        return int(max(accumulate(changes, initial=0)))


class GpuTransfer:
    """Waiting holds up the GPU's work, and not the script."""

    def __init__(self, stream: torch.cuda.Stream, target: torch.Tensor, source: torch.Tensor) -> None:
        self.compute = torch.cuda.current_stream(stream.device)
        self.tensors = target, source
        stream.wait_stream(self.compute)
        with torch.cuda.stream(stream):
            target.copy_(source, non_blocking=True)
        self.done = stream.record_event()

    def wait(self) -> None:
        self.compute.wait_event(self.done)

    # The allocator gives freed memory to the compute stream at once.
    __del__ = wait


def _pinned(size: int) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)


class HostSwap:
    def __init__(self, device: torch.device, sizes: dict[int, int]) -> None:
        self.device = device
        self.stream = torch.cuda.Stream(device)
        self.pinned = {buffer: _pinned(size) for buffer, size in sizes.items()}
        self.sizes: dict[int, int] = {}

    def send(self, buffer: int, storage: torch.UntypedStorage) -> Transfer:
        self.sizes[buffer] = size = storage.nbytes()
        source = torch.empty(0, dtype=torch.uint8, device=self.device).set_(storage)
        return GpuTransfer(self.stream, self.pinned[buffer][:size], source)

    def fetch(self, buffer: int) -> tuple[torch.UntypedStorage, Transfer]:
        target = torch.empty(self.sizes[buffer], dtype=torch.uint8, device=self.device)
        return target.untyped_storage(), GpuTransfer(self.stream, target, self.pinned[buffer][: len(target)])


class Gpu:
    headroom_percent = 5

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def swap(self, sizes: dict[int, int]) -> HostSwap:
        return HostSwap(self.device, sizes)

    def name(self) -> str:
        matmul = torch.backends.cuda.matmul
        # Reading the old setting fails once a script has used the new one.
        precision = getattr(matmul, "fp32_precision", None) or matmul.allow_tf32
        cuda = precision, torch.backends.cudnn.version(), torch.backends.cudnn.benchmark
        return f"{torch.cuda.get_device_name(self.device)} {cuda}"

    def allocation(self, size: int) -> int:
        return -(-size // 512) * 512

    def allocated(self) -> int:
        return int(torch.cuda.memory_allocated(self.device))

    def free(self) -> int | None:
        free, total = torch.cuda.mem_get_info(self.device)
        allowed = total * torch.cuda.get_per_process_memory_fraction(self.device)
        return max(0, int(min(allowed, free + torch.cuda.memory_reserved(self.device))) - self.allocated())

    def seconds(self, work: Callable[[], object]) -> float:
        stream = torch.cuda.current_stream(self.device)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record(stream)
        work()
        end.record(stream)
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000

    def peak(self, work: Callable[[], object]) -> int:
        torch.cuda.reset_peak_memory_stats(self.device)
        work()
        # What stays, such as cuBLAS's workspace, is resident from now on.
        return int(torch.cuda.max_memory_allocated(self.device)) - self.allocated()

    def measure_link(self, graph: Graph) -> LinkFigures:
        host = _pinned(SAMPLE_SIZE)
        card = torch.empty_like(host, device=self.device)

        def seconds(target: Any, source: Any) -> float:
            return sorted(self.seconds(lambda: target.copy_(source, non_blocking=True)) for _ in range(3))[1]

        return SAMPLE_SIZE / seconds(host, card), SAMPLE_SIZE / seconds(card, host), seconds(host[:1], card[:1]), 0


def device_for(device: torch.device) -> Cpu | Gpu:
    if device.type not in ("cpu", "cuda"):
        refuse(f"--fit cannot plan for the device {device}", "It works on a CPU and on CUDA.")
    return Cpu() if device.type == "cpu" else Gpu(device)
