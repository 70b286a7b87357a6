import json

import pytest

from netwarden import NetwardenError
from netwarden.eve import timestamp
from netwarden.records import SECOND
from netwarden_learning.series.inputs import read_series
from netwarden_learning.series.table import Hints


def flow(start, end, packets):
    span = {"start": timestamp(start * SECOND), "end": timestamp(end * SECOND)}
    counts = {"pkts_toserver": packets - 1, "pkts_toclient": 1, "bytes_toserver": 100 * packets}
    return {"timestamp": span["end"], "event_type": "flow", "flow": span | counts}


def alert(second, severity, victim="10.0.0.1"):
    event = {"timestamp": timestamp(second * SECOND), "event_type": "alert", "dest_ip": victim}
    return event | {"alert": {"signature_id": 1, "severity": severity}, "flow": {}}


@pytest.fixture
def read(tmp_path):
    def read(events, series=None, tail=""):
        (tmp_path / "eve.json").write_text("".join(json.dumps(e) + "\n" for e in events) + tail)
        timeline, _ = read_series(str(tmp_path / "eve.json"), Hints(series, 60), {})
        return dict(zip(timeline.places.tolist(), timeline.values.tolist(), strict=True))

    return read


FLOWS = [flow(30, 270, 240), flow(130, 131, 5), flow(6000, 6130, 130)]


def test_a_flow_is_spread_over_its_time_and_a_silence_is_a_gap(read):
    assert read(FLOWS) == pytest.approx({1: 60, 2: 65, 3: 60, 101: 60})
    assert read(FLOWS, "bytes")[2] == pytest.approx(6500)
    assert read(FLOWS, "flows") == {1: 0, 2: 1, 3: 0, 101: 0}


def test_a_log_of_alerts_gives_the_situation(read):
    events = [alert(1, 2), alert(2, 2), alert(3, 3, "::1"), alert(200, 1)]
    assert read(events) == {0: 11, 1: 0, 2: 0, 3: 100}


def test_a_log_that_is_still_being_written_is_read(read, caplog):
    assert read(FLOWS, tail='{"timest') == read(FLOWS)
    assert "cut off" in caplog.text


@pytest.mark.parametrize(
    ("events", "series", "cause"),
    [
        ([*FLOWS, {"timestamp": "noon", "event_type": "dns"}], None, "line 4 is not an EVE event"),
        ([alert(1, 1)], "packets", "no flow events"),
        (FLOWS, "octets", "not octets"),
        ([flow(0, 10**9, 5)], None, "longer --step"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, events, series, cause):
    with pytest.raises(NetwardenError, match=cause):
        read(events, series)


@pytest.mark.parametrize(
    ("limit", "most", "cause"),
    [
        ("MOST_FLOWS", 2, "line 3: a log may have 2 flows"),
        ("MOST_ALERTS", 1, "line 5: .* 1 alerts"),
        ("MOST_EMPTY_LINES", 2, "over 2 empty lines follow line 5"),
        ("LONGEST_LINE", 100, "line 1 is over"),
    ],
)
def test_a_log_past_a_limit_is_refused(read, monkeypatch, limit, most, cause):
    monkeypatch.setattr(f"netwarden_learning.series.eve.{limit}", most)
    with pytest.raises(NetwardenError, match=cause):
        read([*FLOWS, alert(1, 1), alert(2, 1)], tail="\n" * 3)


def test_deep_nesting_is_refused_with_its_line(read):
    with pytest.raises(NetwardenError, match="line 4 is not an EVE event"):
        read(FLOWS, tail='{"a":' + "[" * 100_000 + "\n")
