"""The file that a CPU swaps to. It has no name, so it goes when the process does."""

import ctypes
import mmap
import os
import weakref
from typing import NoReturn

from .planner import refuse

PAGE = mmap.PAGESIZE


def whole_pages(size: int) -> int:
    """The most that `size` bytes can span, wherever they start."""
    return (size + 2 * PAGE - 2) // PAGE * PAGE


class SwapFile:
    """Direct I/O keeps the bytes out of the page cache, and moves only whole pages."""

    def __init__(self, size: int) -> None:
        try:
            self.descriptor = os.open(os.environ["MUSTER_SWAP_DIR"], os.O_TMPFILE | os.O_RDWR | os.O_DIRECT, 0o600)
            weakref.finalize(self, os.close, self.descriptor)
            if size > 0:
                os.posix_fallocate(self.descriptor, 0, size)
        except OSError as error:
            _stop(f"reserve {-(-size >> 20)}M in", error)

    def move(self, writes: bool, address: int, size: int, offset: int) -> None:
        """Writes or reads the pages that hold these bytes."""
        start = address - address % PAGE
        length = -((start - address - size) // PAGE) * PAGE
        rest = memoryview((ctypes.c_char * length).from_address(start))
        try:
            while rest:
                count = (os.pwritev if writes else os.preadv)(self.descriptor, [rest], offset)
                if count == 0:
                    raise OSError(0, "the file ended early")
                rest, offset = rest[count:], offset + count
        except OSError as error:
            _stop("swap to", error)


def _stop(action: str, error: OSError) -> NoReturn:
    refuse(
        f"cannot {action} the swap folder {os.environ['MUSTER_SWAP_DIR']}: {error.strerror}",
        "Free some space there, or name a folder on another disk with -e MUSTER_SWAP_DIR=DIR.",
    )
