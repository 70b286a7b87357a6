"""Flow records as named columns and as EVE objects."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType
from numpy.typing import NDArray

from netwarden import records
from netwarden.addresses import to_texts
from netwarden.batch import Flows
from netwarden.eve import proto_name
from netwarden.flows.community import community_ids
from netwarden.records import ICMP, ICMPV6, SECOND, TCP, UDP

if TYPE_CHECKING:
    from netwarden.rules.judging import Judge

Columns = dict[str, NDArray[Any]]

_PROTO_NAMES = np.array([proto_name(number) for number in range(256)], object)
_VERDICTS = np.array(records.VERDICT_NAMES, object)
_REASONS = np.array(
    ["interval", "fin", "reset", "unreachable", "timeout", "forced", "shutdown"], object
)
_STATES = np.array(["new", "established", "closed"], object)
_HEX = np.array([f"{number:02x}" for number in range(256)], object)
_THREE_DIGITS = np.array([f"{number:03}" for number in range(1000)])
_COPIED = (
    "pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient", "payload_toserver",
    "payload_toclient", "turns", "repeats", "tcp_flags_toserver", "tcp_flags_toclient", "vlan",
)  # fmt: skip


def to_columns(flows: Flows, judge: Judge | None = None, *, hashed: bool = True) -> Columns:
    """Return the columns of `netwarden flows`. Text is in arrays of objects.

    The Community ID takes as long as all the others, and is left out unless `hashed`.
    """
    closed = np.isin(flows.reason, (records.FINISHED, records.RESET, records.UNREACHED))
    columns = {
        "flow_id": flows.id,
        "start": (flows.start - flows.skew).astype("datetime64[ns]"),
        "end": (flows.last - flows.skew).astype("datetime64[ns]"),
        "duration": (flows.last - flows.start) / SECOND,
        "proto": _PROTO_NAMES[flows.proto],
        "src_ip": to_texts(flows.src_hi, flows.src_lo),
        "src_port": flows.src_port,
        "dest_ip": to_texts(flows.dest_hi, flows.dest_lo),
        "dest_port": flows.dest_port,
        "state": _STATES[np.where(closed, 2, flows.established)],
        "reason": _REASONS[
            np.where(flows.event == records.ENDED, flows.reason, records.STILL_OPEN)
        ],
        **{name: flows.array[name] for name in _COPIED},
        "proven": flows.proven,
        "tunnelled": flows.tunnelled,
    }
    if hashed:
        columns["community_id"] = community_ids(flows)
    if judge:
        rules, which = np.unique(flows.rule, return_inverse=True)
        places = [
            "{}:{}".format(*judge.place(rule)) if rule >= 0 else "" for rule in rules.tolist()
        ]
        columns |= {"verdict": _VERDICTS[flows.verdict], "rule": np.array(places, object)[which]}
    return columns


def timestamps(times: NDArray[Any], zone: str = "+0000") -> list[str]:
    """Write out a column of times, to the microsecond."""
    seconds, micros = np.divmod(times.astype(np.int64) // 1000, 1_000_000)
    distinct, which = np.unique(seconds, return_inverse=True)
    heads = np.datetime_as_string(distinct.astype("datetime64[s]")).astype("U19")
    texts = np.empty(
        len(times), [("head", "U19"), ("dot", "U1"), ("digits", "U3", 2), ("zone", "U5")]
    )
    texts["head"], texts["dot"], texts["zone"] = heads[which], ".", zone
    texts["digits"] = _THREE_DIGITS[np.column_stack(np.divmod(micros, 1000))]
    written: list[str] = texts.view("U31").tolist()
    return written


class _EveCounts(msgspec.Struct, omit_defaults=True, gc=False):
    pkts_toserver: int
    pkts_toclient: int
    bytes_toserver: int
    bytes_toclient: int
    start: str
    end: str
    age: int
    state: str
    reason: str
    alerted: bool
    verdict: str = ""
    rule: str = ""


class _EveTcp(msgspec.Struct, gc=False):
    tcp_flags: str
    tcp_flags_ts: str
    tcp_flags_tc: str


class EveFlow(msgspec.Struct, gc=False):
    timestamp: str
    event_type: str
    flow_id: int
    src_ip: str
    src_port: int | UnsetType
    dest_ip: str
    dest_port: int | UnsetType
    proto: str
    icmp_type: int | UnsetType
    icmp_code: int | UnsetType
    vlan: list[int] | UnsetType
    community_id: str
    flow: _EveCounts
    tcp: _EveTcp | UnsetType


def to_eve_flows(flows: Flows, judge: Judge | None = None) -> list[EveFlow]:
    """Return the flows as EVE has them. `alerted` is False, for a run to set."""
    columns = to_columns(flows, judge)

    def listed(*names: str) -> list[Any]:
        return [columns[name].tolist() for name in names if name in columns]

    def where(known: Any, values: Any) -> Any:
        return np.where(known, values, np.array(UNSET, object)).tolist()

    counts = map(
        _EveCounts,
        *listed("pkts_toserver", "pkts_toclient", "bytes_toserver", "bytes_toclient"),
        timestamps(columns["start"]),
        timestamps(columns["end"]),
        columns["duration"].astype(int).tolist(),
        *listed("state", "reason"),
        itertools.repeat(False),
        *listed("verdict", "rule"),
    )
    sent, received = flows.tcp_flags_toserver, flows.tcp_flags_toclient
    tcp = map(_EveTcp, *(_HEX[bits].tolist() for bits in (sent | received, sent, received)))
    has_ports = np.isin(flows.proto, (TCP, UDP)) | (flows.src_port | flows.dest_port != 0)
    is_icmp = np.isin(flows.proto, (ICMP, ICMPV6))
    return list(
        map(
            EveFlow,
            timestamps(flows.time - flows.skew),
            itertools.repeat("flow"),
            *listed("flow_id", "src_ip"),
            where(has_ports, flows.src_port),
            *listed("dest_ip"),
            where(has_ports, flows.dest_port),
            *listed("proto"),
            *(where(is_icmp, codes) for codes in (flows.icmp_type, flows.icmp_code)),
            [[vlan] if vlan else UNSET for vlan in flows.vlan.tolist()],
            *listed("community_id"),
            counts,
            where(flows.proto == TCP, np.fromiter(tcp, object)),
        )
    )
