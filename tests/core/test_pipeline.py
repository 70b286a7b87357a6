import gzip
import itertools
import threading
import time

import dpkt
import pytest

from netwarden import Action, Alert, Pipeline, Stats
from netwarden.testing import Traffic


def test_a_break_in_is_found_and_its_author_would_be_blocked(break_in):
    pipeline = Pipeline()
    events = list(pipeline.replay(break_in))
    loud = [each for each in pipeline.summary.alerts if each.severity < 3]
    assert {(each.kind, str(each.offender)) for each in loud} == {
        ("port_scan", "203.0.113.66"),
        ("brute_force", "203.0.113.66"),
    }
    actions = [(each.type, each.enforced) for each in events if isinstance(each, Action)]
    assert actions == [("limit", False), ("block", False)]
    assert isinstance(events[-1], Stats)


@pytest.mark.parametrize("batch_size", [1, 17, 500])
def test_events_are_the_same_at_any_batch_size(break_in, batch_size):
    expected = list(Pipeline().replay(break_in, flows=True))
    assert list(Pipeline(batch_size=batch_size).replay(break_in, flows=True)) == expected
    assert any(each.to_eve()["flow"]["alerted"] for each in expected if each.event_type == "flow")


def test_fed_frames_give_the_events_of_a_replay(break_in):
    pipeline = Pipeline()
    with gzip.open(break_in) as file:
        fed = [
            event for when, frame in dpkt.pcap.Reader(file) for event in pipeline.feed(frame, when)
        ]
    assert fed + pipeline.finish() == list(pipeline.replay(break_in))


def test_times_are_the_captures_own_after_its_clock_was_set_back(tmp_path):
    late, scan = Traffic(2_000_000_000).udp("10.0.0.1:5000", "10.0.0.2:9"), Traffic(1_000_000_000)
    for port in range(1, 200):
        scan.refused("203.0.113.1:40000", f"10.0.0.2:{port}")
    first, second = (each.write(tmp_path / "part").read_bytes() for each in (late, scan))
    (tmp_path / "joined").write_bytes(first + second[24:])
    alert, *_ = (each for each in Pipeline().replay(tmp_path / "joined") if isinstance(each, Alert))
    assert alert.since // 10**9 == alert.time // 10**9 == 1_000_000_000


def test_a_stopped_replay_ends_in_order_and_says_so(break_in):
    pipeline = Pipeline(batch_size=10)
    events = pipeline.replay(break_in)
    next(events)
    pipeline.stop()
    assert (
        list(events)[-1].counts["packets"] < list(Pipeline().replay(break_in))[-1].counts["packets"]
    )
    assert pipeline.summary.problems == ["stopped before the end of the input"]


def test_an_abandoned_replay_leaves_no_thread(break_in):
    list(itertools.islice(Pipeline(batch_size=10).replay(break_in), 1))
    for _ in range(100):
        if not any(thread.name == "netwarden" for thread in threading.enumerate()):
            return
        time.sleep(0.1)
    pytest.fail("a reading thread is still there")


def test_flows_and_alerts_come_as_data_frames(break_in):
    pipeline = Pipeline()
    flows, alerts = pipeline.flow_frame(break_in), pipeline.alert_frame(break_in)
    assert flows[flows.src_ip == "203.0.113.66"].dest_port.nunique() >= 1000
    assert alerts[alerts.succeeded].kind.tolist() == ["brute_force"]
    assert str(flows.start.dt.tz) == "UTC"


@pytest.mark.parametrize(("real_time", "waits"), [(True, 0.1), (False, 5)])
def test_fed_frames_wait_longer_only_if_they_come_from_a_recording(monkeypatch, real_time, waits):
    ((_, frame),), pipeline, clock = Traffic().udp("10.0.0.1:9", "10.0.0.2:9").frames, Pipeline(), 0
    monkeypatch.setattr("netwarden.feeding.time.monotonic_ns", lambda: clock * 10**7 * real_time)
    while not pipeline.summary.counts["packets"]:
        clock += 1
        pipeline.feed(frame, 1000 + clock / 100)
    assert pipeline.summary.counts["packets"] == waits * 100
