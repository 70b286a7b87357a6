"""The kinds of alert that netwarden's own plugins raise, as tools see them."""

import zlib
from typing import NamedTuple


class Kind(NamedTuple):
    signature_id: int  # never changes, so that filters in other tools keep working
    title: str
    category: str  # one of Suricata's classes


_SCAN = "Detection of a Network Scan"
_FLOOD = "Detection of a Denial of Service Attack"
_CONTROL = "Malware Command and Control Activity Detected"
_BAD = "Potentially Bad Traffic"
_UNUSUAL = "Unknown Traffic"

KINDS = {
    "port_scan": Kind(9_100_001, "Port scan", _SCAN),
    "host_sweep": Kind(9_100_002, "Host sweep", _SCAN),
    "syn_flood": Kind(9_100_003, "SYN flood", _FLOOD),
    "udp_flood": Kind(9_100_004, "UDP flood", _FLOOD),
    "icmp_flood": Kind(9_100_005, "ICMP flood", _FLOOD),
    "amplification": Kind(9_100_006, "Amplification attack", _FLOOD),
    "slow_http": Kind(9_100_007, "Slow HTTP attack", _FLOOD),
    "brute_force": Kind(9_100_008, "Password guessing", "Attempted User Privilege Gain"),
    "beaconing": Kind(9_100_009, "Beaconing", _CONTROL),
    "dns_tunnel": Kind(9_100_010, "DNS tunnel", _CONTROL),
    "dga": Kind(9_100_011, "Generated domains", _CONTROL),
    "arp_spoof": Kind(9_100_012, "ARP spoofing", _BAD),
    "blocklisted": Kind(9_100_013, "Blocklisted address", _BAD),
    "anomaly": Kind(9_100_014, "Anomaly", _UNUSUAL),
    "traffic_surge": Kind(9_100_015, "Traffic surge", _UNUSUAL),
    "traffic_drop": Kind(9_100_016, "Traffic drop", _UNUSUAL),
    "situation_rising": Kind(9_100_017, "Situation rising", _UNUSUAL),
    "offender_login": Kind(9_100_018, "Login by an attacker", "Successful User Privilege Gain"),
}
_OWN_IDS = 1_000_000_000  # and up, for the kinds of other plugins


def describe_kind(name: str) -> Kind:
    """Return a known kind, or one whose id follows from its name."""
    own_id = _OWN_IDS + zlib.crc32(name.encode()) % _OWN_IDS
    return KINDS.get(name) or Kind(own_id, name.replace("_", " ").capitalize(), "Misc activity")
