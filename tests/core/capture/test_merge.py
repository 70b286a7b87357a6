import datetime
import resource
import struct
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netwarden import NetwardenError, Pipeline, UsageError
from netwarden.capture.merge import Captures
from netwarden.testing import Traffic


def write(path, times, mark=0):
    traffic = Traffic()
    traffic.frames = [
        (time * 10**9, struct.pack("3I", time, mark, index)) for index, time in enumerate(times)
    ]
    return traffic.write(path)


def marks(captures):
    return [
        struct.unpack_from("3I", data, row["offset"])
        for data, packets, _ in captures
        for row in packets
    ]


@given(
    st.lists(st.lists(st.integers(1, 30), max_size=25), min_size=2, max_size=5), st.integers(1, 40)
)
def test_files_merge_by_time_and_alike_at_any_batch_size(tmp_path, files, batch_size):
    paths = [
        write(tmp_path / f"{mark}.pcap", sorted(times), mark) for mark, times in enumerate(files)
    ]
    found = marks(Captures(paths, batch_size))
    assert [each[0] for each in found] == sorted(time for times in files for time in times)
    assert found == marks(Captures(reversed(paths)))


def test_rotated_files_go_by_their_packets_and_not_their_names(tmp_path):
    for name, times in {
        "a.pcap10": [5, 6],
        "a.pcap2": [3, 4],
        "a.pcap0": [7],
        "a.pcap1": [1],
    }.items():
        write(tmp_path / name, times)
    (tmp_path / "notes.txt").write_text("not a capture")
    captures = Captures([tmp_path])
    assert [each[0] for each in marks(captures)] == [1, 3, 4, 5, 6, 7]
    assert not captures.problems


def test_a_damaged_file_is_named_and_the_others_are_read(tmp_path):
    cut = write(tmp_path / "cut.pcap", [1, 2])
    cut.write_bytes(cut.read_bytes()[:-1])
    captures = Captures([cut, write(tmp_path / "sound.pcap", [3])])
    assert [each[0] for each in marks(captures)] == [1, 3]
    assert ["cut.pcap" in problem for problem in captures.problems] == [True]


def test_a_wrong_name_fails_before_any_packet(tmp_path):
    with pytest.raises(NetwardenError, match=r"missing\.pcap: No such file"):
        next(iter(Captures([write(tmp_path / "a.pcap", [1]), tmp_path / "missing.pcap"])))


def test_a_folder_without_captures_is_an_error(tmp_path):
    with pytest.raises(NetwardenError, match="no capture in"):
        list(Captures([tmp_path]))


@pytest.mark.parametrize(
    ("narrowing", "ports"),
    [
        ({"only": "10.0.0.2"}, [2]),
        ({"only": ["10.0.0.0/30"]}, [1, 2, 3]),
        ({"since": "1:00"}, [2, 3, 4]),
        ({"since": "01:00", "until": "2026-01-01T04:00+01:00"}, [2, 3]),
        ({"until": datetime.datetime(2026, 1, 1, 0, 30)}, [1]),
    ],
)
def test_a_replay_narrows_to_hosts_and_times(tmp_path, narrowing, ports):
    traffic = Traffic(datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC).timestamp())
    for host in 1, 2, 3, 4:
        traffic.udp("192.0.2.1:5000", f"10.0.0.{host}:{host}").wait(3600)
    tables = Pipeline().flows(traffic.write(tmp_path / "a.pcap"), **narrowing)
    assert [flow.dest_port for table in tables for flow in table] == ports


def test_a_time_that_is_none_is_refused(tmp_path):
    with pytest.raises(UsageError, match="'noon' is no time"):
        list(Pipeline().replay(write(tmp_path / "a.pcap", [1]), since="noon"))


def test_narrowing_down_to_nothing_is_said(tmp_path):
    pipeline = Pipeline()
    list(pipeline.replay(write(tmp_path / "a.pcap", [1]), only="10.9.9.9"))
    assert "no packet" in pipeline.summary.notes["narrowed"]


def test_more_small_files_than_may_be_open_can_overlap_in_time(tmp_path):
    for mark in range(300):
        write(tmp_path / f"{mark}.pcap", [1, 2 + mark % 7, 10], mark)
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (len(list(Path("/dev/fd").iterdir())) + 100, before[1])
    )
    try:
        captures = Captures([tmp_path])
        times = [each[0] for each in marks(captures)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    assert (len(times), times, captures.problems) == (900, sorted(times), [])
    assert captures.done == captures.size


def test_more_overlap_than_fits_in_memory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("netwarden.capture.merge.MOST_OVERLAP", 10_000)
    for mark in range(50):
        write(tmp_path / f"{mark}.pcap", [1, 10], mark)
    with pytest.raises(NetwardenError, match="captures overlap in time"):
        list(Captures([tmp_path], batch_size=20))
