"""Numbers, addresses and the names that stand for them. Nothing here asks the network."""

import functools
import re
import socket
from collections.abc import Mapping
from pathlib import Path

from netwarden.addresses import to_address
from netwarden_netfilter.model import BadWordError, hint
from netwarden_netfilter.packet import IPV4_BASE
from netwarden_netfilter.ranges import Range


def _table(pairs: str) -> dict[str, int]:
    return {name: int(value) for name, value in (pair.split("=") for pair in pairs.split())}


PROTOCOLS = _table("""
    ip=0 hopopt=0 icmp=1 igmp=2 ggp=3 ipencap=4 ipv4=4 st=5 tcp=6 egp=8 igp=9 udp=17 dccp=33 ipv6=41
    ipv6-route=43 ipv6-frag=44 rsvp=46 gre=47 esp=50 ah=51 ipv6-icmp=58 icmpv6=58 icmp6=58
    ipv6-nonxt=59 ipv6-opts=60 eigrp=88 ospf=89 ospfigp=89 ipip=94 etherip=97 encap=98 pim=103
    comp=108 ipcomp=108 vrrp=112 carp=112 l2tp=115 isis=124 sctp=132 mh=135 ipv6-mh=135
    mobility-header=135 udplite=136 mpls-in-ip=137 hip=139 shim6=140
""")
SERVICES = _table("""
    echo=7 discard=9 daytime=13 chargen=19 ftp-data=20 ftp=21 ssh=22 telnet=23 smtp=25 time=37
    whois=43 domain=53 bootps=67 bootpc=68 tftp=69 finger=79 http=80 www=80 kerberos=88 pop3=110
    sunrpc=111 auth=113 ident=113 nntp=119 ntp=123 epmap=135 loc-srv=135 netbios-ns=137
    netbios-dgm=138 netbios-ssn=139 imap=143 imap2=143 snmp=161 snmp-trap=162 snmptrap=162 bgp=179
    irc=194 ldap=389 https=443 microsoft-ds=445 kpasswd=464 smtps=465 ssmtp=465 submissions=465
    urd=465 isakmp=500 syslog=514 printer=515 dhcpv6-client=546 dhcpv6-server=547 afpovertcp=548
    rtsp=554 submission=587 ipp=631 ldaps=636 domain-s=853 rsync=873 ftps-data=989 ftps=990
    imaps=993 pop3s=995 socks=1080 openvpn=1194 ms-sql-s=1433 l2tp=1701 l2f=1701 pptp=1723
    radius=1812 radius-acct=1813 mqtt=1883 ssdp=1900 nfs=2049 iscsi-target=3260 mysql=3306
    ms-wbt-server=3389 stun=3478 svn=3690 sieve=4190 ipsec-nat-t=4500 munin=4949 sip=5060
    sip-tls=5061 sips=5061 xmpp-client=5222 xmpp-server=5269 mdns=5353 llmnr=5355 postgresql=5432
    nrpe=5666 amqp=5672 x11=6000 redis=6379 ircd=6667 ircs-u=6697 http-alt=8080 webcache=8080
    git=9418 zabbix-agent=10050 zabbix-trapper=10051
""")
TCP_FLAGS = _table("fin=1 syn=2 rst=4 psh=8 ack=16 urg=32 ecn=64 ece=64 cwr=128")
ADDRESS_TYPES = _table("""
    unspec=0 unicast=1 local=2 broadcast=3 anycast=4 multicast=5 blackhole=6 unreachable=7
    prohibit=8 throw=9 nat=10 xresolve=11
""")
PACKET_TYPES = _table(
    "host=1 unicast=1 broadcast=3 bcast=3 multicast=5 mcast=5 other=0 otherhost=0"
)
# By family, with the names of both languages
ICMP_TYPES = {
    4: _table("""
        echo-reply=0 pong=0 destination-unreachable=3 source-quench=4 redirect=5 echo-request=8
        ping=8 router-advertisement=9 router-solicitation=10 time-exceeded=11 ttl-exceeded=11
        parameter-problem=12 timestamp-request=13 timestamp-reply=14 info-request=15 info-reply=16
        address-mask-request=17 address-mask-reply=18
    """),
    6: _table("""
        destination-unreachable=1 packet-too-big=2 time-exceeded=3 ttl-exceeded=3 param-problem=4
        parameter-problem=4 echo-request=128 ping=128 echo-reply=129 pong=129 mld-listener-query=130
        mld-listener-report=131 mld-listener-done=132 mld-listener-reduction=132
        nd-router-solicit=133 router-solicitation=133 nd-router-advert=134 router-advertisement=134
        nd-neighbor-solicit=135 neighbor-solicitation=135 neighbour-solicitation=135
        nd-neighbor-advert=136 neighbor-advertisement=136 neighbour-advertisement=136
        nd-redirect=137 redirect=137 router-renumbering=138 ind-neighbor-solicit=141
        ind-neighbor-advert=142 mld2-listener-report=143
    """),
}
ICMP_CODES = {
    4: _table("""
        net-unreachable=0 host-unreachable=1 prot-unreachable=2 port-unreachable=3 frag-needed=4
        net-prohibited=9 host-prohibited=10 admin-prohibited=13
    """),
    6: _table("""
        no-route=0 admin-prohibited=1 addr-unreachable=3 port-unreachable=4 policy-fail=5
        reject-route=6
    """),
}
# iptables' names for a type and a code at once. By family and type, in the order of the codes.
ICMP_MESSAGES = {
    4: {
        3: """network-unreachable host-unreachable protocol-unreachable port-unreachable
            fragmentation-needed source-route-failed network-unknown host-unknown -
            network-prohibited host-prohibited tos-network-unreachable tos-host-unreachable
            communication-prohibited host-precedence-violation precedence-cutoff""",
        5: "network-redirect host-redirect tos-network-redirect tos-host-redirect",
        11: "ttl-zero-during-transit ttl-zero-during-reassembly",
        12: "ip-header-bad required-option-missing",
    },
    6: {
        1: """no-route communication-prohibited beyond-scope address-unreachable port-unreachable
            failed-policy reject-route""",
        3: "ttl-zero-during-transit ttl-zero-during-reassembly",
        4: "bad-header unknown-header-type unknown-option",
    },
}

BITS = {4: 32, 6: 128}
_NUMBER = re.compile(r"0[xX][0-9a-fA-F]{1,32}|[0-9]{1,39}")
_HOST_NAME = re.compile(r"(?![0-9.]+(-|$))[\w-]+(\.[\w-]+)*\.?(?<![.][0-9])")


def number(word: object, largest: int, what: str, names: Mapping[str, int] | None = None) -> int:
    """Read a number as C writes it, or one of the `names`."""
    text = str(word)
    if _NUMBER.fullmatch(text):
        octal = text[0] == "0" and not text.strip("01234567")
        value = int(text, 8 if octal else 16 if text[:2] in ("0x", "0X") else 10)
        if value > largest:
            raise BadWordError(word, f"is too large for {what}, which ends at {largest}")
        return value
    if names and text.lower() in names:
        return names[text.lower()]
    raise BadWordError(word, f"is not {what}{hint(text.lower(), names or ())}")


def port(word: object) -> int:
    return _listed(word, 0xFFFF, "a port", SERVICES, "/etc/services")


def protocol(word: object) -> int:
    return _listed(word, 0xFF, "a protocol", PROTOCOLS, "/etc/protocols")


def _listed(word: object, largest: int, what: str, usual: dict[str, int], file: str) -> int:
    text = str(word).lower()
    common = text in usual or text.isdigit()
    return number(word, largest, what, usual if common else _local_names(file) | usual)


@functools.cache
def _local_names(file: str) -> dict[str, int]:
    """Read this machine's list itself: the C library's look-up may ask a directory server."""
    try:
        text = Path(file).read_text(errors="replace")
    except OSError:
        return {}
    rows = re.findall(r"^([^#\s]+)[ \t]+([0-9]+)\S*([^#\n]*)", text.lower(), re.MULTILINE)
    return {name: int(value) for first, value, more in rows for name in (first, *more.split())}


def is_host_name(word: object) -> bool:
    return bool(_HOST_NAME.fullmatch(str(word)))


def address(word: object, family: int) -> int:
    try:
        packed = socket.inet_pton(socket.AF_INET if family == 4 else socket.AF_INET6, str(word))
    except (OSError, ValueError):
        raise BadWordError(word, f"is not an IPv{family} address") from None
    return int.from_bytes(packed) + (IPV4_BASE if family == 4 else 0)


def address_text(value: int) -> str:
    return str(to_address(value >> 64, value & (1 << 64) - 1))


def block(value: int, free_bits: int) -> Range:
    """Return the numbers that differ from `value` only in the lowest `free_bits`."""
    rest = (1 << free_bits) - 1
    return value & ~rest, value | rest


def free_bits(mask: int, family: int) -> int | None:
    """Return how many bits a netmask leaves free, or None if it has holes."""
    rest = ~mask & (1 << BITS[family]) - 1
    return None if rest & rest + 1 else rest.bit_length()


def span(word: object, low: int, high: int) -> Range:
    if low > high:
        raise BadWordError(word, "starts a range that runs backwards")
    return low, high
