"""From frames to batches: decode, join fragments, track flows."""

from collections.abc import Iterator
from typing import NamedTuple

from netwarden.batch import Batch
from netwarden.capture.frames import Frames
from netwarden.decode.fragments import Fragments
from netwarden.decode.packets import Decoder
from netwarden.flows import steps
from netwarden.flows.settings import FlowSettings
from netwarden.flows.table import new_table
from netwarden.memory import Pool
from netwarden.records import FLOW, Records

_MOST_RECORDS = 72_000  # in a batch: two for each packet of a flood


class Tracked(NamedTuple):
    batch: Batch
    flows: Records  # the batch's records, still open to their verdicts
    skew: int  # what the clock is ahead of the stamps at the batch's end


class Tracker:
    """The part of a run that no plugin bears on, and that may therefore run ahead of them."""

    def __init__(self, settings: FlowSettings) -> None:
        self.decoder = Decoder()
        self._fragments = Fragments()
        self._table = new_table(settings)
        self._state = self._table.state[0]
        self._pool = Pool()

    def counts(self) -> dict[str, int]:
        return {
            **{name: int(self._state[name]) for name in ("packets", "bytes", "flows")},
            "flows_evicted": int(self._state["evicted"]),
            "fragments_evicted": self._fragments.table.evicted,
            "undecoded": self.decoder.undecoded,
        }

    def track(self, frames: Frames, *, final: bool = False) -> Iterator[Tracked]:
        """Yield the batches of these frames: one, unless very many flows fall due among them."""
        data, packets, tick = frames
        pieces, quotes = self.decoder.decode(data, packets)
        steps.set_times(self._table, packets, tick)
        if len(pieces):
            self._fragments.join(data, packets, pieces)
            pieces = pieces.take(pieces["early_packets"].nonzero()[0])
        done = False
        while not done:
            first, out = self._state["row"], self._pool.take(_MOST_RECORDS, FLOW)
            done = steps.track(self._table, packets, pieces, quotes, final, out)
            taken, out = packets[first : self._state["row"]], out[: self._state["written"]]
            batch = Batch(data, taken, out, int(self._state["now"]), final=final and done)
            yield Tracked(batch, out, int(self._state["skew"]))

    def finish(self) -> Iterator[Tracked]:
        """End every flow."""
        return self.track(Frames.tick(), final=True)
