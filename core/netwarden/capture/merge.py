"""Read files and folders as one stream, in time order."""

import heapq
import itertools
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from netwarden.capture.file import Buffers, CaptureFile, NotACaptureError
from netwarden.capture.frames import BATCH_PACKETS, Frames
from netwarden.capture.interleaving import Interleaver, Turn
from netwarden.capture.stream import STANDARD_INPUT
from netwarden.errors import NetwardenError, UsageError

log = logging.getLogger(__name__)

BATCH_BYTES = 12 << 20
MOST_OVERLAP = 1 << 30  # bytes that are read from files which overlap in time, and have to wait
_LEAST_SHARE = 256  # each of many such files reads at least this part of a batch
_END: Turn = (1 << 62, 0)


class _Source:
    """A file to merge. Only a pipe stays open until its turn, as there may be thousands."""

    def __init__(self, path: str, peek: Buffers) -> None:
        self.path = path
        file = CaptureFile(path, peek)
        chunks = iter(file)
        peeked = list(itertools.islice(chunks, 1))
        self.first = int(peeked[0].packets["stamp"][0]) if peeked else 0
        self.file: CaptureFile | None = None
        self._chunks: Iterator[Frames] = iter(())
        if path == STANDARD_INPUT or not file.stream.regular:
            self.file, self._chunks = file, itertools.chain(peeked, chunks)
        else:
            file.stream.close()

    def read(self, buffers: Buffers) -> Frames | None:
        if self.file is None:
            self.file = CaptureFile(self.path, buffers)
            self._chunks = iter(self.file)
        self.file.buffers = buffers
        return next(self._chunks, None)


class Captures:
    """Iterating gives the frames of all the captures. `problems` lists what could not be read."""

    def __init__(
        self, paths: Iterable[str | os.PathLike[str]], batch_size: int = BATCH_PACKETS
    ) -> None:
        self.names = tuple(os.fspath(path) for path in paths)
        if not self.names:
            raise UsageError("name at least one capture")
        self.problems: list[str] = []
        self._named = set(self.names)
        self._files = {path: _size(path) for name in self.names for path in _files_in(name)}
        self.size = sum(filter(None, self._files.values()))
        self.are_files = None not in self._files.values()
        self.done = 0  # of `size`
        self._batch_size = batch_size
        self._buffers = Buffers(batch_size, BATCH_BYTES)

    def __iter__(self) -> Iterator[Frames]:
        if len(self._files) != 1 or self._files.keys() != self._named:
            yield from self._merged()
            return
        file = CaptureFile(self.names[0], self._buffers)
        for frames in file:
            self.done = file.stream.position
            yield frames
        self._note(file.damage)

    def _note(self, problem: str) -> None:
        if problem:
            self.problems.append(problem)

    def _survey(self) -> list[_Source]:
        """Look at each file's first packet, so that a wrong name is an error before any work."""
        peek, sources = Buffers(1, 4096), []
        for path in self._files:
            try:
                sources.append(_Source(path, peek))
            except NetwardenError as error:
                if path in self._named:
                    raise
                if isinstance(error, NotACaptureError):
                    log.warning("passed over: %s", error)
                else:
                    self._note(str(error))
        if not sources:
            raise NetwardenError(f"there is no capture in {', '.join(self.names)}")
        return sorted(sources, key=lambda source: (source.first, source.path))

    def _merged(self) -> Iterator[Frames]:
        """Read on in the file that is furthest behind, and hand on about a batch at a time."""
        sources, held = dict(enumerate(self._survey())), Interleaver()
        turns = [(source.first, rank) for rank, source in sources.items()]
        begun: set[int] = set()
        packets = size = 0
        while turns:
            turn = heapq.heappop(turns)
            begun.add(rank := turn[1])
            if frames := self._read(sources[rank], sharers=len(begun)):
                heapq.heappush(turns, held.add(frames, turn))
                packets, size = packets + len(frames.packets), size + len(frames.data)
            else:
                begun.remove(rank)
                del sources[rank]
            del frames  # so that its memory is free for the next ones
            if not turns or packets > self._batch_size // 2 or size > BATCH_BYTES // 2:
                if held.nbytes > MOST_OVERLAP:
                    raise NetwardenError(
                        f"{len(begun):,} captures overlap in time, which is too many to merge;"
                        " join some with mergecap, or replay them apart with --jobs"
                    )
                yield from held.release(turns[0] if turns else _END, self._batch_size)
                packets = size = 0

    def _read(self, source: _Source, sharers: int) -> Frames | None:
        share = min(sharers, _LEAST_SHARE)
        self._buffers.most_packets = max(self._batch_size // share, 1)
        self._buffers.most_bytes = BATCH_BYTES // share
        before = source.file.stream.position if source.file else 0
        try:
            frames = source.read(self._buffers)
        except NetwardenError as error:  # rotation has removed it meanwhile
            self._note(str(error))
            return None
        assert source.file
        self.done += source.file.stream.position - before
        if frames is None:
            self._note(source.file.damage)
        elif len(frames.packets) < self._batch_size // 4 and len(frames.data) < BATCH_BYTES // 4:
            return frames.copy()
        return frames


def _files_in(name: str) -> list[str]:
    if name == STANDARD_INPUT or not Path(name).is_dir():
        return [name]
    files = (path for path in Path(name).rglob("*") if path.is_file())
    return sorted(str(path) for path in files if not path.name.startswith("."))


def _size(path: str) -> int | None:
    """Return None for a pipe, or whatever else is no plain file."""
    file = Path(path)
    return file.stat().st_size if path != STANDARD_INPUT and file.is_file() else None
