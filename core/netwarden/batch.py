"""What a plugin is given: a stretch of traffic, as read-only columns."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from netwarden import records
from netwarden.addresses import Address, to_address
from netwarden.records import Bytes, Records

_FLAGS = {
    name.lower(): getattr(records, name)
    for name in (
        "TUNNELLED", "OUTGOING", "ANSWERED", "ESTABLISHED", "PROVEN", "TO_SERVER", "DUPLICATE",
        "RESENT", "FRAGMENT", "MIDSTREAM", "REVERSED", "REFUSED",
    )
}  # fmt: skip


def _column(array: Records | np.void, name: str) -> Any:
    if name in _FLAGS:
        return array["flags"] & _FLAGS[name] != 0
    if array.dtype.fields and name in array.dtype.fields:
        return array[name]
    raise AttributeError(f"no column {name!r}; there are {', '.join(array.dtype.names or ())}")


class Row:
    """One record. Its columns and flags are attributes, as plain Python values."""

    __slots__ = ("record",)

    def __init__(self, record: np.void) -> None:
        self.record = record

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "record":
            raise AttributeError(name)
        return _column(self.record, name).tolist()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.src_ip} > {self.dest_ip}>"

    @property
    def src_ip(self) -> Address:
        return to_address(self.record["src_hi"], self.record["src_lo"])

    @property
    def dest_ip(self) -> Address:
        return to_address(self.record["dest_hi"], self.record["dest_lo"])


class Packet(Row):
    """A row of `records.PACKET`."""


class Flow(Row):
    """A row of `records.FLOW`."""


class DnsMessage(Row):
    """A row of `records.DNS`."""

    @property
    def name(self) -> str:
        return str(self.record["name"][: self.name_length].tobytes(), "ascii", "backslashreplace")


RowType = TypeVar("RowType", bound=Row)


class Table(Generic[RowType]):
    """Records in time order. Attributes are columns, a mask selects, and iterating gives rows.

    `array` is the structured array itself, for compiled code.
    """

    row_type: ClassVar[type[Any]]

    def __init__(self, array: Records) -> None:
        self.array = read_only(array)

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name.startswith("_") or name == "array":
            raise AttributeError(name)
        column: NDArray[Any] = _column(self.array, name)
        return column

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, which: NDArray[Any] | slice) -> Self:
        if isinstance(which, slice):
            return type(self)(np.ascontiguousarray(self.array[which]))
        which = np.atleast_1d(which)
        # `take` copies whole rows, many times faster than indexing copies them field by field.
        return type(self)(self.array.take(np.flatnonzero(which) if which.dtype == bool else which))

    def __iter__(self) -> Iterator[RowType]:
        return map(self.row_type, self.array)

    def row(self, index: int) -> RowType:
        found: RowType = self.row_type(self.array[index])
        return found


class Packets(Table[Packet]):
    row_type = Packet


class Flows(Table[Flow]):
    row_type = Flow


class DnsMessages(Table[DnsMessage]):
    row_type = DnsMessage


class Batch:
    """The packets of a stretch of time, and the flow records that fell due in it.

    Where one batch ends and the next begins is arbitrary, so go by the records' `time` alone.
    No later record is older than `end`. A batch may be empty, and may be kept.
    """

    def __init__(
        self, data: Bytes, packets: Records, flows: Records, end: int, *, final: bool = False
    ) -> None:
        self.data = read_only(data)
        self.packets = Packets(packets)
        self.flows = Flows(flows)
        self.end = end
        self.final = final  # the input has ended, and every flow with it

    @cached_property
    def opened_flows(self) -> Flows:
        return self.flows[self._events == records.OPENED]

    @cached_property
    def connected_flows(self) -> Flows:
        return self.flows[self._events == records.CONNECTED]

    @cached_property
    def ended_flows(self) -> Flows:
        return self.flows[self._events == records.ENDED]

    @cached_property
    def _events(self) -> Bytes:
        return self.flows.event.copy()

    @cached_property
    def lengths(self) -> NDArray[np.int32]:
        """The packets' `length` column in one piece, which is many times quicker to sum."""
        return read_only(self.packets.length.copy())

    @cached_property
    def dns(self) -> DnsMessages:
        """The queries and responses on the ports of DNS, mDNS and LLMNR."""
        from netwarden.decode.dns import read_messages

        return DnsMessages(read_messages(self.data, self.packets.array))

    def frame(self, packet: Packet) -> bytes:
        """Return the packet as it was captured."""
        return self.data[packet.offset : packet.offset + packet.captured].tobytes()

    def payload(self, packet: Packet) -> bytes:
        """Return what the capture holds of the packet above its transport header."""
        end = min(packet.payload_offset + packet.payload_length, packet.offset + packet.captured)
        return self.data[packet.payload_offset : end].tobytes()

    def dissect(self, packet: Packet) -> Any:
        """Return the innermost IP, IP6 or ARP packet as a dpkt object, or None if dpkt cannot."""
        import dpkt

        kinds = {records.IPV4: dpkt.ip.IP, records.IPV6: dpkt.ip6.IP6, records.ARP: dpkt.arp.ARP}
        try:
            return kinds[packet.network](self.frame(packet)[packet.header_start :])
        except Exception:  # dpkt raises errors of many types on hostile packets
            return None


def read_only(array: Records) -> Records:
    view = array.view()
    view.flags.writeable = False
    return view
