"""Translate the columns of known flow tables into the features that packets give."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from netwarden_learning.features import NAMES

Numbers = Callable[[str], pd.Series]  # a column by name, with 0 for what is not set
Translation = dict[str, Any]

_PROTOCOLS = {"tcp": ("tcp", "6"), "udp": ("udp", "17"), "icmp": ("icmp", "ipv6-icmp", "1", "58")}
_MICROSECONDS = 1e6
# Names in CIC-IDS2017, and in its successor of 2018
_CIC = {
    "dest_port": ("destination_port", "dst_port"),
    "pkts_toserver": ("total_fwd_packets", "tot_fwd_pkts"),
    "pkts_toclient": ("total_backward_packets", "tot_bwd_pkts"),
    "payload_toserver": ("total_length_of_fwd_packets", "totlen_fwd_pkts"),
    "payload_toclient": ("total_length_of_bwd_packets", "totlen_bwd_pkts"),
    "largest_toserver": ("fwd_packet_length_max", "fwd_pkt_len_max"),
    "largest_toclient": ("bwd_packet_length_max", "bwd_pkt_len_max"),
}


class Dialect(NamedTuple):
    marks: frozenset[str]  # the columns by which it is known
    translate: Callable[[pd.DataFrame, Numbers], Translation]
    is_log: bool = False  # its other columns only say who and when, so it is always translated
    names_attacks: bool = False  # its labels are free text, and mean normal unless they say not


def dialect_of(table: pd.DataFrame) -> Dialect:
    return next(dialect for dialect in _DIALECTS if dialect.marks <= set(table.columns))


def flow_features(table: pd.DataFrame, numbers: Numbers) -> pd.DataFrame:
    """Return the features of `features.py` that the table can give."""
    found = dialect_of(table).translate(table, numbers)
    if "icmp" in found and "dest_port" in found:  # logs put the type or code there
        found["dest_port"] = found["dest_port"].mask(found["icmp"], 0)
    columns = {name: found[name] for name in NAMES if name in found}
    return pd.DataFrame(columns, index=table.index, dtype=float)


def _protocols(column: pd.Series) -> Translation:
    words = column.astype(str).str.strip().str.lower().str.removesuffix(".0")
    return {name: words.isin(spellings) for name, spellings in _PROTOCOLS.items()}


def _zeek(table: pd.DataFrame, numbers: Numbers) -> Translation:
    same = {
        "dest_port": "id_resp_p",
        "duration": "duration",
        "pkts_toserver": "orig_pkts",
        "pkts_toclient": "resp_pkts",
        "payload_toserver": "orig_bytes",
        "payload_toclient": "resp_bytes",
    }
    return {
        **_protocols(table["proto"]),
        **{ours: numbers(theirs) for ours, theirs in same.items() if theirs in table},
        "answered": numbers("resp_pkts") > 0,
        "refused": table["conn_state"] == "REJ",
    }


def _argus(table: pd.DataFrame, numbers: Numbers) -> Translation:
    found = {
        **_protocols(table["proto"]),
        # Other protocols have a code in hexadecimal here, and `ra` may write a service's name.
        "dest_port": pd.to_numeric(table["dport"], errors="coerce"),
        "duration": numbers("dur"),
        "bytes_toserver": numbers("srcbytes"),
        "bytes_toclient": numbers("totbytes") - numbers("srcbytes"),
        "answered": numbers("totbytes") > numbers("srcbytes"),
    }
    if {"srcpkts", "totpkts"} <= set(table.columns):
        found["pkts_toserver"] = numbers("srcpkts")
        found["pkts_toclient"] = numbers("totpkts") - numbers("srcpkts")
    return found


def _kdd(table: pd.DataFrame, numbers: Numbers) -> Translation:
    return {
        **_protocols(table["protocol_type"]),
        "payload_toserver": numbers("src_bytes"),
        "payload_toclient": numbers("dst_bytes"),
        "duration": numbers("duration"),
        "refused": table["flag"] == "REJ",
    }


def _cic(table: pd.DataFrame, numbers: Numbers) -> Translation:
    found = {ours: numbers(name) for ours, names in _CIC.items() for name in names if name in table}
    found["duration"] = numbers("flow_duration") / _MICROSECONDS
    return found | (_protocols(table["protocol"]) if "protocol" in table else {})


def _by_name(table: pd.DataFrame, numbers: Numbers) -> Translation:
    found = {name: numbers(name) for name in NAMES if name in table}
    return found | (_protocols(table["proto"]) if "proto" in table else {})


_DIALECTS = (
    Dialect(frozenset({"proto", "conn_state", "resp_pkts"}), _zeek, is_log=True),
    Dialect(
        frozenset({"dur", "proto", "dport", "totbytes", "srcbytes"}),
        _argus,
        is_log=True,
        names_attacks=True,
    ),
    Dialect(frozenset({"protocol_type", "flag", "duration", "src_bytes", "dst_bytes"}), _kdd),
    Dialect(frozenset({"flow_duration", "flow_iat_mean"}), _cic),
    Dialect(frozenset({"flow_id", "proto", "pkts_toserver"}), _by_name, is_log=True),  # our own
    Dialect(frozenset(), _by_name),
)
