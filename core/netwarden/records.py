"""The rows that move through the chain, and the codes in their columns.

An address is two 64-bit halves, with IPv4 mapped into IPv6 (`::ffff:a.b.c.d`), so that one path
serves both families. Times are nanoseconds since 1970 on a clock that never runs backwards.
The codes are plain integers, because compiled code takes those in as constants.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]
Bytes = NDArray[np.uint8]

SECOND = 1_000_000_000
IPV4_PREFIX = np.uint64(0xFFFF << 32)  # in the low half of a mapped address

# Column `network`
UNDECODED, IPV4, IPV6, ARP, OTHER_NETWORK = range(5)

# Column `proto`
ICMP, TCP, UDP, ICMPV6, SCTP = 1, 6, 17, 58, 132

# Column `tcp_flags`
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32

# Column `icmp_type`
ECHO_REPLY, UNREACHABLE, ECHO_REQUEST = 0, 3, 8
UNREACHABLE_V6, ECHO_REQUEST_V6, ECHO_REPLY_V6 = 1, 128, 129

# Bits of `flags`, in packets and flows. A flow takes the first three from its first packet.
TUNNELLED = 1 << 0  # the addresses come from inside a tunnel
DIRECTED = 1 << 1  # captured live, so OUTGOING is known and can be trusted
OUTGOING = 1 << 2  # this machine sent or forwarded it
ANSWERED = 1 << 3  # both ends have sent something, if only a reset
ESTABLISHED = 1 << 4  # the handshake is complete or, where none was seen, both ends talk
PROVEN = 1 << 5  # the client acknowledged the server's SYN rightly, so its address is real
# Bits of a packet's `flags` alone. ANSWERED, ESTABLISHED and PROVEN are its flow's, after it.
TO_SERVER = 1 << 6
FIRST = 1 << 7  # it opened its flow
DUPLICATE = 1 << 8  # the capture shows the same packet again, as mirror ports do
RESENT = 1 << 9  # TCP data, or a SYN, that was sent before
FRAGMENT = 1 << 10
HEADLESS = 1 << 11  # it carries no transport header: a later fragment, or cut short
# Bits of a flow's `flags` alone
MIDSTREAM = 1 << 12  # TCP whose opening SYN was not seen
REVERSED = 1 << 13  # its first packet came from the end that we take for the server
REFUSED = 1 << 14  # a reset or an ICMP "unreachable" came before it was established
DOUBTED = 1 << 15  # a SYN-ACK came from the client's side of the link, so nothing proves it

# Column `event` of a flow's record. Each flow gives OPENED first and ENDED last. CLOSED comes at
# once with a reset, a refusal or the second FIN, and ENDED after the last stragglers.
OPENED, CONNECTED, INTERVAL, CLOSED, ENDED = range(5)

# Column `reason`: why a flow closed or ended
STILL_OPEN, FINISHED, RESET, UNREACHED, TIMED_OUT, EVICTED, CAPTURE_ENDED = range(7)

# Column `verdict`
UNJUDGED, ACCEPT, DROP, REJECT, DEPENDS = range(5)
VERDICT_NAMES = ("", "accept", "drop", "reject", "depends")

_ADDRESSES = [("src_hi", "u8"), ("src_lo", "u8"), ("dest_hi", "u8"), ("dest_lo", "u8")]

PACKET = np.dtype(
    [
        ("time", "i8"),
        ("stamp", "i8"),  # the time as captured, which may run backwards
        *_ADDRESSES,  # the innermost packet's; for ARP, the sender's and the target's
        ("flow", "i8"),  # its flow's id, or 0
        ("src_mac", "i8"),  # 0 where the link has none
        ("dest_mac", "i8"),
        ("offset", "i4"),  # where the frame starts in the batch's data
        ("captured", "i4"),  # bytes of the frame in the batch's data
        ("length", "i4"),  # bytes of the frame on the wire
        ("payload_offset", "i4"),  # in the batch's data; for ARP, the message itself
        ("payload_length", "i4"),  # on the wire; the capture may hold less
        ("seq", "u4"),  # UDP: the checksum; ICMP echo: the sequence number
        ("ack", "u4"),  # ICMP echo: the identifier
        ("slot", "i4"),  # its flow's slot, or -1
        ("src_port", "u2"),
        ("dest_port", "u2"),
        ("window", "u2"),  # unscaled
        ("vlan", "u2"),  # the outermost tag, or 0
        ("flags", "u2"),
        ("link", "u2"),  # the LINKTYPE number
        ("interface", "u2"),  # its index among the capture's or the watched interfaces
        ("ip_id", "u2"),
        ("header_start", "u2"),  # bytes from the frame's start to the innermost network header
        ("network", "u1"),
        ("proto", "u1"),
        ("tcp_flags", "u1"),
        ("ttl", "u1"),
        ("icmp_type", "u1"),
        ("icmp_code", "u1"),
    ],
    align=True,
)

# `src` is the client. Counts run from the flow's start to the record's time.
FLOW = np.dtype(
    [
        *_ADDRESSES,
        ("src_port", "u2"),
        ("dest_port", "u2"),
        ("channel", "u4"),  # with the above, the flow's key: protocol, tunnel, ping identifier
        ("id", "i8"),  # unique in a run, and odd exactly when the flow is TUNNELLED
        ("start", "i8"),
        ("last", "i8"),  # the time of its latest packet
        ("time", "i8"),  # the time of this record
        ("skew", "i8"),  # `start` less the first packet's stamp
        ("src_mac", "i8"),
        ("pkts_toserver", "i8"),
        ("pkts_toclient", "i8"),
        ("bytes_toserver", "i8"),  # whole frames
        ("bytes_toclient", "i8"),
        ("payload_toserver", "i8"),  # bytes above the transport header, without repeats
        ("payload_toclient", "i8"),
        ("messages_toserver", "u4"),  # packets with new payload
        ("messages_toclient", "u4"),
        ("turns", "u4"),  # runs of messages in one direction: a request and its answer are 2
        ("repeats", "u4"),  # packets that were DUPLICATE or RESENT
        ("longest_gap", "f4"),  # seconds between two packets
        ("gap_squares", "f4"),  # the sum of the gaps' squares, for their spread
        ("slot", "i4"),  # below `Context.flow_slots`, and this flow's own until it has ENDED
        ("rule", "i4"),  # the deciding rule, or -1
        ("largest_toserver", "u2"),  # payload bytes of one packet
        ("largest_toclient", "u2"),
        ("first_toserver", "u2"),  # payload bytes of the first message
        ("first_toclient", "u2"),
        ("flags", "u2"),
        ("vlan", "u2"),
        ("interface", "u2"),
        ("proto", "u1"),
        ("event", "u1"),
        ("reason", "u1"),
        ("verdict", "u1"),
        ("tcp_flags_toserver", "u1"),  # every flag seen
        ("tcp_flags_toclient", "u1"),
        ("first_tcp_flags", "u1"),
        ("ttl", "u1"),  # this and the next two are the first packet's
        ("icmp_type", "u1"),
        ("icmp_code", "u1"),
    ],
    align=True,
)

LONGEST_NAME = 255

DNS = np.dtype(
    [
        ("time", "i8"),
        *_ADDRESSES,  # the packet's, so a response goes from the server to the client
        ("flow", "i8"),
        ("name_hash", "u8"),
        ("packet", "i4"),  # its row in the batch's packets
        ("offset", "i4"),  # where the message starts in the batch's data
        ("length", "i4"),  # bytes of the message on the wire
        ("server_port", "u2"),
        ("id", "u2"),
        ("qtype", "u2"),
        ("answers", "u2"),
        ("flags", "u2"),  # the packet's
        ("response", "?"),
        ("rcode", "u1"),
        ("labels", "u1"),
        ("longest_label", "u1"),
        ("capitals", "u1"),  # letters that were capitals on the wire
        ("name_length", "u1"),
        # The question, dotted, in lower case, padded with zeros. A label's own dot or NUL is "?".
        ("name", "u1", (LONGEST_NAME,)),
    ],
    align=True,
)
