import contextlib
import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netwarden import NetwardenError
from netwarden_learning.encoding import describe, encode
from netwarden_learning.labelled.examples import Wanted
from netwarden_learning.labelled.tables import read_table

CLEAN = "size,rate,service,label\n10,0.5,dns,normal\n2000,1.25,http,scan\n30,2.5,dns,normal\n"
KDD_ROW = "2,tcp,http,{},181,5450" + ",0" * 35
ZEEK_NAMES = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes "
    "conn_state orig_pkts resp_pkts label detailed-label"
)
ZEEK_ROWS = (
    "1.5 Ca 10.0.0.1 5000 10.0.0.2 80 tcp http 2.5 100 900 SF 5 4 Benign -",
    "2.5 Cb 10.0.0.3 5001 10.0.0.2 23 tcp - - - - REJ 1 1 Malicious Scan",
    "3.5 Cc 10.0.0.3 8 10.0.0.2 3 icmp - - - - OTH 1 0 Malicious Scan",
)
ZEEK_FEATURES = {
    "tcp": [1, 1, 0], "udp": [0, 0, 0], "icmp": [0, 0, 1], "dest_port": [80, 23, 0],
    "duration": [2.5, 0, 0], "pkts_toserver": [5, 1, 1], "pkts_toclient": [4, 1, 0],
    "payload_toserver": [100, 0, 0], "payload_toclient": [900, 0, 0],
    "answered": [1, 1, 0], "refused": [0, 1, 0],
}  # fmt: skip


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table"

    def read(content, **wanted):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        examples = read_table(path, Wanted(**wanted))
        return examples.table.to_dict("list"), examples.kinds.tolist()

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode()),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", ").replace("size", " Size ").replace("label", "LABEL"),
        "Flows of March\n\n" + CLEAN + "\n,,,\n",
        "Flows of March,,,\n" + CLEAN + "Total,,,\n",
        CLEAN.replace("\n30", "\nsize,rate,service,label\n30"),
    ],
)
def test_a_table_is_the_same_however_it_was_saved(read, content):
    columns = {"size": [10, 2000, 30], "rate": [0.5, 1.25, 2.5], "service": ["dns", "http", "dns"]}
    assert read(content) == (columns, ["normal", "scan", "normal"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2000", '"2,000"'), "line 3: '2,000' in the column size"),
        (CLEAN.replace("30,", "lots,"), "line 4: 'lots' in the column size"),
        (CLEAN.replace("scan", "scan,1"), "line 3"),
        (CLEAN.partition("\n")[2], "line 1 holds values"),
        (CLEAN.replace("label", "remark"), "no label column; name one of size, rate"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("", "no columns"),
        ('{"size": 1, "label": "normal"}\n0', "line 2: Expected `object`"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        ("a," * 3000 + "label\n" + "1," * 3000 + "0\n", "more than 2,000 columns"),
        ("src_ip,label\n10.0.0.1,normal\n", "no column left to learn from"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(read, content, message):
    with pytest.raises(NetwardenError, match=message):
        read(content)


@pytest.mark.parametrize("tail", ["{}.", "{},21"])
def test_kdd_and_nsl_kdd_give_their_41_features(read, tail):
    rows = [
        KDD_ROW.format("SF") + "," + tail.format("normal"),
        KDD_ROW.format("REJ") + "," + tail.format("satan"),
    ]
    columns, kinds = read("\n".join(rows))
    assert (len(columns), columns["src_bytes"], kinds) == (41, [181, 181], ["normal", "satan"])
    columns, _ = read("\n".join(rows), for_replay=True)
    assert (columns["payload_toclient"], columns["refused"]) == ([5450, 5450], [0, 1])


@pytest.mark.parametrize("before_label", ["\t", "   "])
def test_a_zeek_log_gives_the_features_of_packets(read, before_label):
    lines = [
        before_label.join(line.replace(" ", "\t").rsplit("\t", 2))
        for line in (ZEEK_NAMES, *ZEEK_ROWS)
    ]
    log = "#separator \\x09\n#path\tconn\n#fields\t{}\n#types\ttime\n{}\n{}\n{}\n#close\tx\n"
    assert read(log.format(*lines)) == (ZEEK_FEATURES, ["normal", "malicious", "malicious"])


def test_so_does_a_zeek_log_in_json(read):
    pairs = (zip(ZEEK_NAMES.split(), row.split(), strict=True) for row in ZEEK_ROWS)
    log = "\n".join(json.dumps({key: value for key, value in row if value != "-"}) for row in pairs)
    assert read(log)[0] == ZEEK_FEATURES


def test_an_argus_log_gives_both_directions(read):
    columns, kinds = read(
        "StartTime,Dur,Proto,SrcAddr,Sport,Dir,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes,Label\n"
        "09:46:59,1.5,udp,10.0.0.1,5000,<->,10.0.0.2,53,CON,2,200,70,flow=Background-UDP\n"
        "09:47:00,0,icmp,10.0.0.3,0x0008,->,10.0.0.2,0x1f00,ECO,1,98,98,flow=From-Botnet\n"
    )
    assert kinds == ["normal", "from-botnet"]
    assert [columns[name] for name in ("dest_port", "bytes_toclient")] == [[53, 0], [130, 0]]


def test_cic_ids_keeps_its_own_features_unless_it_is_for_replay(read):
    table = (
        "Flow ID, Source IP, Source Port, Destination Port, Timestamp, Flow Duration,"
        " Flow Bytes/s, Flow IAT Mean, Label\n"
        "a,10.0.0.1,5000,80,7/7/2017 3:30,1500000,Infinity,3,BENIGN\n"
        "b,10.0.0.2,5001,22,7/7/2017 3:31,20,NaN,4,SSH-Patator\n"
    )
    assert list(read(table)[0]) == [
        "destination_port",
        "flow_duration",
        "flow_bytes_s",
        "flow_iat_mean",
    ]
    assert read(table, for_replay=True)[0] == {"dest_port": [80, 22], "duration": [1.5, 2e-5]}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("srcip", "{odd}"), ("attacker_ip", "{odd}"), ("Stime", "{odd}"), ("sport", "{odd}"),
        ("attack_cat", "{odd}"), ("Detailed Label", "{odd}"), ("", "{odd}"),
        ("who", "10.0.0.{odd}"), ("who", "2001:db8::{odd}"), ("who", "02:00:00:00:00:0{odd}"),
        ("who", "323223577{odd}"), ("when", "2024-01-0{odd}"), ("when", "12:3{odd}:00"),
        ("when", "170000000{odd}000"), ("when", "{row}.5"), ("key", "C{row}x"), ("note", "{word}"),
    ],
)  # fmt: skip
def test_addresses_times_and_labels_never_become_features(read, name, value):
    words = "benign", "worm"
    rows = [
        f"{value.format(odd=row % 2, row=row, word=words[row % 2])},{row % 7},{row % 2}"
        for row in range(40)
    ]
    columns, _ = read("\n".join([f"{name},response_time,label", *rows]))
    assert list(columns) == ["response_time"]


@pytest.mark.parametrize(
    ("label", "is_normal"),
    [
        ("BENIGN", True), ("Normal Traffic", True), ("0", True), ("False", True),
        ("non-attack", True), ("flow=From-Normal-V42", True), ("1", False), ("abnormal", False),
        ("not benign", False), ("From_malicious-To_benign", False),
    ],
)  # fmt: skip
def test_usual_words_say_what_is_normal(read, label, is_normal):
    assert (read(f"size,label\n1,{label}\n2,{label}\n")[1][0] == "normal") == is_normal


def test_the_user_may_name_the_label_what_is_normal_and_what_to_ignore(read):
    table = "size,rate,Remark\n1,2,-1\n3,4,1\n5,6,\n"
    found = read(table, label="remark", normal=["-1"], ignore=["Rate"])
    assert found == ({"size": [1, 3]}, ["normal", "1"])
    with pytest.raises(NetwardenError, match="did you mean rate"):
        read(table, label="remark", ignore=["rates"])


def test_gaps_and_infinities_take_the_training_median_and_range():
    columns = describe(
        {"a": np.array([1, 2, 9, np.nan, np.inf]), "b": np.array([*"xyxzx"], object)}
    )
    later = {"b": np.array([" X", "new", None], object), "a": np.array([np.nan, np.inf, -np.inf])}
    assert encode(columns, later).tolist() == [[2, 1, 0, 0, 0], [9, 0, 0, 0, 1], [1, 0, 0, 0, 1]]


@settings(max_examples=100)
@given(
    st.sampled_from([CLEAN, KDD_ROW.format("SF") + ",normal.\n", '{"a": 1, "label": "normal"}\n']),
    st.lists(
        st.tuples(st.integers(0, 90), st.text(',;"\n\t#{}[]-.:09einf ', max_size=4)), max_size=5
    ),
)
def test_any_damage_gives_rows_or_a_message(read, content, changes):
    for place, text in changes:
        content = content[:place] + text + content[place + 1 :]
    with contextlib.suppress(NetwardenError):
        columns, kinds = read(content)
        assert {len(values) for values in columns.values()} == {len(kinds)}
