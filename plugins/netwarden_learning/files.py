"""Look into a file that may be compressed, to tell which reader it is for."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from xopen import xopen

from netwarden.errors import NetwardenError

_HEAD = 4096


@contextlib.contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Yield the file's content. Any error within the block is taken for one of reading."""
    try:
        with xopen(path, "rb", threads=0) as file:
            yield file
    except Exception as error:  # each decompressor has errors of its own
        cause = getattr(error, "strerror", None) or error
        raise NetwardenError(f"cannot read {path}: {cause}") from error


def head(path: Path) -> bytes:
    with opened(path) as file:
        return file.read(_HEAD)
