"""What a target is, and how its seeds become cases."""

import random
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
LONGEST_SEED = 12_000  # bytes
ODD = [
    b"", b"\0", b"-1", b"0", b"9" * 20, b"1e999", b"nan", b'"', b"{", b"}", b",", b"\n", b"/",
    b":", b"-", b"!", b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", "٣²".encode(), b"[]", b"null",
]  # fmt: skip


def mutate(content: bytes, others: list[bytes], draw: random.Random) -> bytes:
    changed = bytearray(content)
    for _ in range(draw.choice([1, 1, 2, 4, 12])):
        at, choice = draw.randrange(len(changed) + 1), draw.random()
        word = re.compile(rb"\w*").match(changed, at).end()
        if choice < 0.35:
            changed[at : at + 1] = draw.randbytes(1)
        elif choice < 0.6:
            changed[at:word] = draw.choice(ODD)
        elif choice < 0.7:
            del changed[at : at + draw.choice([1, 4, 40, LONGEST_SEED])]
        else:
            other = draw.choice(others)
            changed[at:word] = other[draw.randrange(len(other)) :][: draw.choice([2, 8, 30, 200])]
    return bytes(changed)


class Target(NamedTuple):
    seeds: list[bytes]
    take: Callable[[Path], object]
    mutate: Callable[[bytes, list[bytes], random.Random], bytes] = mutate
