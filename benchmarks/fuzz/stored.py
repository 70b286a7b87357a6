"""Targets for stored files. What loads is then used, since compiled code trusts its indices."""

import contextlib
import io
import os
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.fuzz.host import ask_offline, offline_firewall
from benchmarks.fuzz.mutation import ROOT, Target, mutate
from netwarden import Context, Samples, load_rules
from netwarden.records import SECOND

ODD_NUMBERS = [0, 1, -1, 2, 127, 255, 1 << 15, 2**31 - 1, 2**63 - 1, 1e-300, 1e300, np.nan, np.inf]
ODD_TYPES = ["i1", "u1", "i4", "i8", ">i4", "u8", "f2", "f4", "f8", "c16", "?", "U3", "M8[s]"]
TEXTS = ("netwarden", "json")  # the arrays that hold JSON


def mutate_inside(content: bytes, others: list[bytes], draw: random.Random) -> bytes:
    """Change an archive's members and pack it again, so that its checksums hold."""
    if draw.random() < 0.1:
        return mutate(content, others, draw)
    arrays, packed = dict(np.load(io.BytesIO(content))), io.BytesIO()
    for name in dict.fromkeys(draw.choices(list(arrays), k=draw.choice([1, 1, 2]))):
        array = arrays.pop(name)
        if name in TEXTS:
            arrays[name] = np.frombuffer(mutate(array.tobytes(), [array.tobytes()], draw), "u1")
        elif draw.random() < 0.95:
            arrays[name] = _mutate_array(array, draw)
    np.savez(packed, **arrays)
    return packed.getvalue()


def _mutate_array(array: NDArray[Any], draw: random.Random) -> NDArray[Any]:
    choice = draw.random()
    with contextlib.suppress(ValueError, TypeError, IndexError):
        if choice < 0.6:
            where = draw.randrange(array.size) if choice < 0.5 else slice(None)
            array.flat[where] = np.array(draw.choice(ODD_NUMBERS)).astype(array.dtype)
        elif choice < 0.7:
            return array.astype(draw.choice(ODD_TYPES))
        else:
            shapes = array[:0], array[1:], array[..., 1:], array[::-1], array[None], array.T
            return draw.choice([*shapes, array.ravel(), array.repeat(2, 0), array.flat[0]])
    return array


def _written_by(write: Callable[[Path], object]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "seed"))
        return path.read_bytes()


def _empty_state_folder() -> Path:
    os.environ["NETWARDEN_STATE"] = tempfile.mkdtemp(prefix="fuzz-state-")
    return Path(os.environ["NETWARDEN_STATE"])


def models(data: Path) -> Target:
    from netwarden_ipso_bp.model import DEFAULT
    from netwarden_learning.models import load_any, require_packet_features
    from netwarden_negsel.model import fit

    columns = load_any(DEFAULT).columns
    rows = np.random.default_rng(0).exponential(50, (300, len(columns))).astype(np.float32)

    def take(path: Path) -> None:
        model = load_any(path)
        require_packet_features(model, path)
        own = np.resize(rows, (32, len(model.columns)))
        model.explain(own[(model.scores(own) - model.threshold).argmax()])

    seeds = [DEFAULT.read_bytes(), _written_by(fit(columns, rows, 0.01).save)]
    return Target(seeds, take, mutate_inside)


def trees(data: Path) -> Target:
    """A tree that loads must find the rules that a sound one finds."""
    from netwarden_deepcut import build_tree
    from netwarden_deepcut.models import load_tree, save_tree

    rules = load_rules(ROOT / "examples/acl.txt")
    tree, headers = build_tree(rules), np.concatenate([rules.boxes["low"], rules.boxes["high"]])
    expected = tree.lookup(headers)

    def take(path: Path) -> None:
        assert np.array_equal(load_tree(path, rules).lookup(headers), expected)

    return Target([_written_by(lambda path: save_tree(path, tree, rules))], take, mutate_inside)


def learned(data: Path) -> Target:
    """What the forecasters of a live run resume from."""
    from netwarden_gwo_svr.plugin import GwoSvr
    from netwarden_lfrbf.plugin import Lfrbf

    folder, step = _empty_state_folder(), 60 * SECOND
    values = np.random.default_rng(0).poisson(80, 210).astype(float)

    def forecast(first: int, last: int) -> None:
        for plugin, series in (GwoSvr(), "packets"), (Lfrbf(), "situation"):
            plugin.start(plugin.settings()(), Context(live=True))
            times = np.arange(first, last) * step
            list(plugin.forecast(Samples(series, step, times, values[first:last], last * step)))
            plugin.finish()

    forecast(0, 200)
    seeds = {file: file.read_bytes() for file in sorted(folder.iterdir())}

    def take(path: Path) -> None:
        for file in seeds:
            file.write_bytes(path.read_bytes())
        forecast(200, 210)

    return Target(list(seeds.values()), take, mutate_inside)


def ledger(data: Path) -> Target:
    """The stored blocks, and the stored logins."""
    from netwarden import storage
    from netwarden.live.logins import Logins
    from netwarden.live.namespace import state_file
    from netwarden_nftables import ledger
    from netwarden_nftables.events import history
    from netwarden_nftables.requests import Request
    from netwarden_nftables.services import Services

    _empty_state_folder()
    facts = {"reason": "guessing", "started": 4e9, "seconds": 600}
    entries = [
        ledger.Entry(target="203.0.113.5", type="block", cuts=((6, 40000, 22),), **facts),
        ledger.Entry(target="2001:db8::5", type="limit", earlier_seconds=600, **facts),
        ledger.Entry(target="198.51.100.0/24", type="block", by_user=True, packets=7, **facts),
    ]
    book = ledger.Ledger(
        entries={entry.target: entry for entry in entries},
        services=[(6, 443, 4e9)],
        kept=[(6, 22)],
        watched=("eth0",),
        spared={"a gateway": ["192.0.2.1/32"]},
    )

    def take(path: Path) -> None:
        for name in "blocks", "logins":
            state_file(name).write_bytes(path.read_bytes())
        Logins().peers(86_400)
        firewall = offline_firewall()
        list(history(firewall.ledger.entries.values()))
        Services(firewall.ledger.services, 600).in_use(4e9)
        for command in "list", "flush":
            ask_offline(Request(command=command), firewall)

    seeds = [
        _written_by(lambda path: ledger.save(path, book.encode())),
        _written_by(lambda path: storage.save(path, "list of logins", 1, {"192.0.2.9": 4e9}, {})),
    ]
    return Target(seeds, take, mutate_inside)
