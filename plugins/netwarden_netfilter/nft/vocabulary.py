"""The words of nftables 1.1, also those that are not modelled, to tell them from mistakes."""


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


def _lists(**words: str) -> dict[str, frozenset[str]]:
    return {name: _words(listed) for name, listed in words.items()}


FAMILIES = {"ip": (4,), "ip6": (6,), "inet": (4, 6), "netdev": (4, 6), "bridge": (), "arp": ()}
REMOVING = ("delete", "destroy", "flush")
VERBS = ("add", "create", "insert", "replace", *REMOVING)

HEADERS = _lists(
    ether="saddr daddr type",
    vlan="id cfi dei pcp type",
    arp="htype ptype hlen plen operation saddr daddr",
    ip="version hdrlength dscp ecn length id frag-off ttl protocol checksum saddr daddr",
    ip6="version dscp ecn flowlabel length nexthdr hoplimit saddr daddr priority",
    icmp="type code checksum id sequence gateway mtu",
    igmp="type mrt checksum group",
    icmpv6="type code checksum parameter-problem mtu id sequence max-delay taddr daddr",
    tcp="sport dport sequence ackseq doff reserved flags window checksum urgptr",
    udp="sport dport length checksum",
    udplite="sport dport csumcov checksum",
    sctp="sport dport vtag checksum",
    dccp="sport dport type",
    ah="nexthdr hdrlength reserved spi sequence",
    esp="spi sequence",
    comp="nexthdr flags cpi",
    th="sport dport",
    gre="flags version protocol",
    gretap="",
    vxlan="vni flags",
    geneve="vni type",
)
TUNNELS = ("gre", "gretap", "vxlan", "geneve")  # an inner header may follow their names
EXTENSION_HEADERS = _lists(
    hbh="nexthdr hdrlength",
    frag="nexthdr reserved frag-off reserved2 more-fragments id",
    dst="nexthdr hdrlength",
    mh="nexthdr hdrlength type reserved checksum",
    rt="nexthdr hdrlength type seg-left",
    rt0="reserved addr",
    rt2="addr",
    srh="nexthdr hdrlength type seg-left last-entry flags tag sid",
)
OPTION_FIELDS = _words("""
    kind length size count left right tsval tsecr subtype type ptr addr value flags tsn stream ssn
    ppid init-tag a-rwnd num-outbound-streams num-inbound-streams initial-tsn cum-tsn-ack
    num-gap-ack-blocks num-dup-tsns lowest-tsn seqno new-cum-tsn
""")
BARE_META = _words("""
    mark iif iifname iiftype oif oifname oiftype skuid skgid nftrace rtclassid ibriport obriport
    ibrname obrname pkttype cpu iifgroup oifgroup cgroup time day hour
""")
KEYS = _lists(
    meta=" ".join(BARE_META)
    + """ length nfproto l4proto protocol priority random secmark ipsec secpath iifkind oifkind
    ibrpvid ibrvproto ibrhwaddr sdif sdifname broute""",
    ct="""state direction status mark expiration helper label l3proto protocol saddr daddr proto-src
    proto-dst bytes packets avgpkt zone event secmark id timeout expectation""",
    rt="classid nexthop mtu ipsec",
    socket="transparent mark wildcard cgroupv2",
    tunnel="path id",
)
FIB_FLAGS = ("saddr", "daddr", "mark", "iif", "oif")
FIB_RESULTS = ("oif", "oifname", "type", "check")

_UNITS = "second minute hour day week packets bytes kbytes mbytes"
# What may follow these statements, beside numbers and signs
ARGUMENTS = _lists(
    counter="packets bytes",
    limit=f"rate over until burst {_UNITS}",
    quota="over until used bytes kbytes mbytes",
    last="used never",
    synproxy="mss wscale timestamp sack-perm",
)
LOG_OPTIONS = ("prefix", "level", "group", "snaplen", "queue-threshold", "flags")
NAT_FLAGS = ("random", "fully-random", "persistent", "netmap")
ELEMENT_OPTIONS = ("timeout", "expires", "comment", "counter", "last", "limit", "quota", "ct")
SET_OPTIONS = _words("type typeof flags size policy gc-interval auto-merge").union(ELEMENT_OPTIONS)
OBJECTS = ("counter", "quota", "limit", "ct", "secmark", "synproxy", "flowtable", "tunnel", "meter")
