import subprocess
import sys
from collections import Counter

import pytest

from netwarden import NetwardenError
from netwarden.testing import Traffic
from netwarden_learning.labelled.examples import Wanted
from netwarden_learning.labelled.inputs import Inputs

MANIFEST = "file\tclass\tattacker\tvictim\nday/calm.pcap\tbenign\nscan.pcap\tport_scan\t{}\t{}\n"


@pytest.fixture
def lab(tmp_path):
    traffic = Traffic().udp("10.0.0.5:5000", "10.0.0.6:53").udp("10.0.0.9:5000", "10.0.0.6:53")
    (tmp_path / "day").mkdir()
    traffic.write(tmp_path / "day" / "calm.pcap")
    for port in 21, 22, 23:
        traffic.refused("10.0.0.9:5000", f"10.0.0.1:{port}")
    traffic.write(tmp_path / "scan.pcap")
    return tmp_path


def kinds(*names):
    return Counter(Inputs([str(name) for name in names], Wanted()).read().kinds)


@pytest.mark.parametrize(
    ("attacker", "victim", "flows"),
    [
        ("10.0.0.9", "10.0.0.1", 3),
        ("many", "10.0.0.0/30", 3),
        ("10.0.0.9,02:00:00:00:00:09", "", 4),
    ],
)
def test_only_the_flows_between_attacker_and_victim_are_the_attack(lab, attacker, victim, flows):
    (lab / "manifest.tsv").write_text(MANIFEST.format(attacker, victim))
    expected = {"normal": 2, "port_scan": flows}
    assert kinds(lab) == kinds(lab / "manifest.tsv") == expected
    assert kinds(lab / "day", lab / "scan.pcap") == expected


def test_a_capture_takes_its_label_from_the_command_line_and_needs_one(lab):
    assert kinds(f"benign={lab}/day", f"scan={lab}/scan.pcap") == {"normal": 2, "scan": 5}
    with pytest.raises(NetwardenError, match="has no label; write normal="):
        kinds(lab / "scan.pcap")


def test_a_bad_line_of_a_manifest_is_named(lab):
    (lab / "manifest.tsv").write_text(MANIFEST.format("10.0.0.999", ""))
    with pytest.raises(NetwardenError, match=r"manifest.tsv, line 3: '10.0.0.999'"):
        kinds(lab)


def test_a_table_beside_a_capture_leaves_the_features_of_both(lab):
    (lab / "log.csv").write_text("duration,colour,dest_port,label\n1.5,red,80,worm\n")
    examples = Inputs([f"normal={lab}/day", f"{lab}/log.csv"], Wanted()).read()
    assert examples.table.to_dict("list") == {"dest_port": [53, 53, 80], "duration": [0, 0, 1.5]}


def test_a_table_is_read_without_loading_the_compiler(tmp_path):
    (tmp_path / "table.csv").write_text("size,label\n1,normal\n")
    code = (
        "import sys; from netwarden_learning.labelled.inputs import Inputs, Wanted; "
        "Inputs(sys.argv[1:], Wanted()).read(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "table.csv"])
    assert b"numba" not in loaded.split()
