"""Large captures to measure on, and timing a command as a whole process."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from netwarden.testing import Traffic

NETWARDEN = str(Path(sys.executable).with_name("netwarden"))
FOLDER = Path(os.environ.get("NETWARDEN_LOADS", Path(tempfile.gettempdir(), "netwarden-loads")))


def make_load(data: Path, kind: str, packets: int, seed: int) -> Path:
    """Return a capture of `mixed` traffic or a `flood`, which is made once and kept."""
    path = FOLDER / f"{kind}-{packets}-{seed}.pcap"
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        tool, draft = data / "tools" / "make_load.py", path.with_suffix(".part")
        options = ["--packets", str(packets), "--seed", str(seed)]
        subprocess.run([sys.executable, tool, kind, draft, *options], check=True)
        draft.rename(path)
    return path


def repeat_frames(
    name: str,
    frames: Sequence[bytes],
    count: int,
    varied: Sequence[int],
    copies: Sequence[int] = (),
) -> Path:
    """Write `count` frames of equal length in turn, a hundred microseconds apart.

    The bytes at the `varied` offsets are random letters, drawn anew for each round of the frames.
    Those at `copies` are the same letters again.
    """
    path, size = FOLDER / f"{name}-{count}.pcap", len(frames[0])
    rows = np.zeros(count, [("head", "=u4", 4), ("frame", "u1", size)])
    serial = np.arange(count)
    rows["head"] = np.column_stack(
        [1_700_000_000 + serial // 10_000, serial % 10_000 * 100, *[serial * 0 + size] * 2]
    )
    rows["frame"] = np.frombuffer(b"".join(frames), np.uint8).reshape(-1, size)[
        serial % len(frames)
    ]
    letters = np.random.default_rng(0).integers(97, 123, (count, len(varied)), np.uint8)
    rows["frame"][:, varied] = letters[serial // len(frames)]
    rows["frame"][:, copies] = rows["frame"][:, varied[: len(copies)]]
    FOLDER.mkdir(exist_ok=True)
    with Traffic().write(path).open("ab") as file:
        rows.tofile(file)
    return path


def measure(*words: object, runs: int = 3) -> tuple[float, float]:
    """Return a command's median seconds and peak megabytes, after a run that fills the caches."""
    seconds, peak = [], 0.0
    with tempfile.NamedTemporaryFile("r") as report:
        for _ in range(runs + 1):
            command = ["time", "-f", "%M", "-o", report.name, *map(str, words)]
            began = time.perf_counter()
            subprocess.run(
                command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
            )
            seconds.append(time.perf_counter() - began)
            peak = int(Path(report.name).read_text()) / 1024
    return statistics.median(seconds[1:]), peak
