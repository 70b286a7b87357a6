"""The Community ID, by which Suricata, Zeek and others name the same flow alike.

Its reference library takes one flow at a time, which is too slow for millions.
"""

import binascii
import hashlib

import numpy as np
from numpy.typing import NDArray

from netwarden.addresses import is_ipv4, to_sortable
from netwarden.batch import Flows
from netwarden.records import ICMP, ICMPV6, SCTP, TCP, UDP

# The Community ID takes the types of a request and of its reply for ports.
_ICMP_PAIRS = {
    ICMP: ((8, 0), (13, 14), (15, 16), (10, 9), (17, 18)),
    ICMPV6: ((128, 129), (133, 134), (135, 136), (130, 131), (139, 140), (144, 145)),
}
_COUNTERPARTS = np.full((256, 256), -1)
for _proto, _pairs in _ICMP_PAIRS.items():
    for _one, _other in _pairs:
        _COUNTERPARTS[_proto, _one], _COUNTERPARTS[_proto, _other] = _other, _one


def community_ids(flows: Flows) -> NDArray[np.object_]:
    """Return each flow's Community ID, version 1 with seed 0, laid out for all flows at once."""
    src, dest = to_sortable(flows.src_hi, flows.src_lo), to_sortable(flows.dest_hi, flows.dest_lo)
    is_icmp = np.isin(flows.proto, (ICMP, ICMPV6))
    counterpart = _COUNTERPARTS[flows.proto, flows.icmp_type]
    asked = np.where(flows.reversed & (counterpart >= 0), counterpart, flows.icmp_type)
    answered = np.where(counterpart >= 0, _COUNTERPARTS[flows.proto, asked], flows.icmp_code)
    ports = np.where(is_icmp, asked, flows.src_port), np.where(is_icmp, answered, flows.dest_port)
    swap = (src > dest) | ((src == dest) & (ports[0] > ports[1]))
    swap &= ~is_icmp | (counterpart >= 0)
    ends = [
        np.where(swap, b, a).view(np.uint8).reshape(-1, 16) for a, b in ((src, dest), (dest, src))
    ]
    tail = np.stack([flows.proto.astype(int) << 8, *np.where(swap, ports[::-1], ports)], axis=1)
    rows = np.hstack(
        [np.zeros((len(flows), 2), np.uint8), *ends, tail.astype(">u2").view(np.uint8)]
    )
    four = is_ipv4(flows.src_hi, flows.src_lo)
    rows[four, 2:16] = rows[four][:, [*range(14, 18), *range(30, 40)]]
    has_ports = is_icmp | np.isin(flows.proto, (TCP, UDP, SCTP))
    sizes, texts = np.where(four, 12, 36) + 4 * has_ports, np.empty(len(flows), object)
    for size in np.unique(sizes).tolist():
        texts[sizes == size] = _hash_rows(np.ascontiguousarray(rows[sizes == size, :size]))
    return texts


def _hash_rows(rows: NDArray[np.uint8]) -> list[str]:
    # With a zero after it, a digest is 28 letters, of which the last stands where "=" belongs.
    messages = rows.view(f"V{rows.shape[1]}").ravel().tolist()
    digests = b"\0".join([hashlib.sha1(message).digest() for message in messages]) + b"\0"
    letters = binascii.b2a_base64(digests, newline=False).decode()
    return [f"1:{letters[at : at + 27]}=" for at in range(0, len(letters), 28)]
