"""Arrays that start on a cache line, and memory that is used again."""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64


def aligned_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no row straddles more than it must."""
    size = count * np.dtype(dtype).itemsize
    return _aligned(np.zeros(size + CACHE_LINE, np.uint8), size).view(dtype)


def _aligned(buffer: NDArray[np.uint8], size: int) -> NDArray[np.uint8]:
    start = -buffer.ctypes.data % CACHE_LINE
    return buffer[start : start + size]


class Pool:
    """Hands out arrays, and uses their memory again once nobody holds a view of it.

    Fresh memory costs a page fault for every 4 KiB, which is more than decoding it does.
    """

    KEPT = 10  # more than the stages of a replay hold between them

    def __init__(self) -> None:
        self._buffers: list[NDArray[np.uint8]] = []

    def take(self, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Return an array with arbitrary contents that starts on a cache line."""
        size = count * dtype.itemsize
        return _aligned(self._unused(size + CACHE_LINE), size).view(dtype)

    def _unused(self, size: int) -> NDArray[np.uint8]:
        for index in range(len(self._buffers)):
            # The list and the call's own argument are two references; every view is one more.
            if sys.getrefcount(self._buffers[index]) == 2 and len(self._buffers[index]) >= size:
                return self._buffers[index]
        self._buffers = [*self._buffers[1 - self.KEPT :], np.empty(size, np.uint8)]
        return self._buffers[-1]
