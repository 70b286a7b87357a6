import errno
import os
import subprocess
import sys

import numpy as np
import pytest

from netwarden import Alert, Context, Forecast, Samples, Severity, storage
from netwarden.records import SECOND
from netwarden.testing import Traffic, check_plugin, drive
from netwarden_gwo_svr.plugin import GwoSvr, GwoSvrSettings

STEP = 900  # seconds, so that a day is few samples
DAY = 86_400 // STEP


def run(rates, context=None, first=0, **settings):
    """Return the events for these packets a second, where NaN is a gap."""
    plugin, events, step = GwoSvr(), [], STEP * SECOND
    plugin.start(GwoSvrSettings(**{"refit_growth": 1.0} | settings), context or Context())
    for place, rate in enumerate(rates, first):
        if not np.isnan(rate):
            times, values = np.array([place * step]), np.array([rate * STEP])
            events += plugin.forecast(Samples("packets", step, times, values, (place + 1) * step))
    plugin.finish()
    return events


def alerts(rates):
    found = [each for each in run(rates) if isinstance(each, Alert)]
    return {(each.kind, each.since // SECOND // STEP) for each in found}


def noisy(rates):
    return rates * np.random.default_rng(0).normal(1, 0.03, len(rates))


def days(count):
    """2,000 packets a second at midnight, 20,000 at noon."""
    return noisy(11_000 - 9000 * np.cos(np.arange(count * DAY) * 2 * np.pi / DAY))


def test_noons_traffic_is_a_surge_at_night_and_its_end_is_no_drop():
    rates = days(6)
    assert alerts(rates) == set()
    rates[5 * DAY : 5 * DAY + 8] = 20_000
    assert alerts(rates) == {("traffic_surge", 5 * DAY)}


def test_nights_traffic_is_a_drop_at_noon():
    rates, noon = days(6), 5 * DAY + DAY // 2
    rates[noon : noon + 8] = 2000
    assert alerts(rates) == {("traffic_drop", noon)}


def test_a_brief_spike_is_no_surge():
    rates = noisy(np.full(200, 5000.0))
    rates[150:152] = 90_000
    assert alerts(rates) == set()


def test_a_lasting_change_is_one_alert():
    rates = noisy(np.repeat([5000.0, 20_000.0], 150))
    assert alerts(rates) == {("traffic_surge", 150)}


def test_a_nightly_backup_is_news_until_it_is_a_habit():
    rates = noisy(np.full(6 * DAY, 5000.0))
    for day in range(2, 6):
        rates[day * DAY : day * DAY + 4] *= 8
    assert alerts(rates) == {("traffic_surge", 2 * DAY), ("traffic_surge", 3 * DAY)}


def test_a_trickle_on_an_idle_link_is_no_surge():
    assert alerts(noisy(np.repeat([1.0, 50.0], 150))) == set()


def test_a_gap_is_no_drop():
    rates = days(5)
    rates[3 * DAY : 3 * DAY + 40] = np.nan
    assert alerts(rates) == set()


@pytest.mark.parametrize("new_level", [1000.0, 25_000.0])
def test_another_level_after_a_long_gap_is_no_surprise(new_level):
    assert alerts(noisy(np.repeat([5000.0, np.nan, new_level], [150, 20, 30]))) == set()


def test_too_little_history_gives_a_note_and_no_forecast():
    context = Context()
    assert run([100.0] * 119, context) == []
    assert context.notes == {"gwo_svr": "too little history to forecast: 119 of 120 samples"}


class TestRestart:
    @pytest.fixture(autouse=True)
    def state(self, tmp_path, monkeypatch):
        monkeypatch.setenv("NETWARDEN_STATE", str(tmp_path / "state"))
        run(days(4), self.live())
        return next((tmp_path / "state").iterdir())

    def live(self, interface="eth0"):
        return Context(live=True, inputs=(interface,))

    def resume(self, context):
        return run(days(5)[4 * DAY + 24 : 4 * DAY + 30], context, first=4 * DAY + 24)

    def test_watch_goes_on_forecasting_at_once(self):
        expected = days(5)[4 * DAY + 25 : 4 * DAY + 31] * STEP
        values = [each.value for each in self.resume(self.live())]
        assert values == pytest.approx(expected, rel=0.25)

    @pytest.mark.parametrize(("down_for", "calm_for"), [(2, 0), (2, 3), (24, 1), (24, 4)])
    def test_a_surge_soon_after_it_is_reported(self, down_for, calm_for):
        first = 4 * DAY + down_for
        rates = days(5)[first : first + calm_for + 4]
        rates[calm_for:] = 200_000
        found = [each for each in run(rates, self.live(), first) if isinstance(each, Alert)]
        assert {(each.kind, each.since // SECOND // STEP) for each in found} == {
            ("traffic_surge", first + calm_for)
        }

    @pytest.mark.parametrize(
        ("name", "at", "value"),
        [
            ("lags", 0, 10**9),
            ("tuning", 1, 2e9),
            ("tracker_band", 0, 1e20),
            ("tracker_band", 1, 1e300),
            ("tracker_counts", 1, 0.5),
            ("values", 0, np.nan),
            ("tracker_counts", 0, 2**63 - 1),
            ("typical_change", (), np.float16(1)),
        ],
    )
    def test_a_number_that_no_run_leaves_is_damage(self, state, caplog, name, at, value):
        kind, (version, meta, arrays) = storage.load_any(state)
        changed = arrays[f"packets:{name}"] = arrays[f"packets:{name}"].astype(type(value))
        changed[at] = value
        storage.save(state, kind, version, meta, arrays)
        assert self.resume(self.live()) == []
        assert "starts learning afresh" in caplog.text

    def test_a_full_disk_leaves_the_state_as_it_was(self, state, caplog, monkeypatch):
        def full(descriptor):
            raise OSError(errno.ENOSPC, "No space left on device")

        before = state.read_bytes()
        monkeypatch.setattr(os, "fsync", full)
        assert self.resume(self.live())
        assert "was not saved" in caplog.text
        assert [file.read_bytes() for file in state.parent.iterdir()] == [before]

    def test_a_replay_and_another_link_start_afresh(self):
        assert self.resume(Context(inputs=("eth0",))) == self.resume(self.live("eth1")) == []

    def test_damaged_state_is_named_and_replaced(self, state, caplog):
        state.write_bytes(state.read_bytes()[:100])
        assert self.resume(self.live()) == []
        assert f"{state} is damaged" in caplog.text


def surge():
    traffic = Traffic()
    for second, count in enumerate([3] * 40 + [30] * 5):
        traffic.now = 1_700_000_000 + second
        for _ in range(count):
            traffic.udp("10.0.0.1:5000", "10.0.0.2:5001", bytes(100))
    return traffic


QUICK = {
    "series.step_seconds": 1,
    "gwo_svr.least_history": 30,
    "gwo_svr.least_change": {"packets": 5, "bytes": 500},
}


def test_in_the_chain_packets_and_bytes_surge_as_one_notice():
    events = drive("gwo_svr", surge(), QUICK)
    (alert,) = [each for each in events if isinstance(each, Alert)]
    assert (alert.kind, alert.severity) == ("traffic_surge", Severity.NOTICE)
    assert alert.since == 1_700_000_040 * SECOND
    forecasts = [each for each in events if isinstance(each, Forecast)]
    assert {each.series for each in forecasts} == {"packets", "bytes", "flows"}


def test_it_keeps_the_invariants():
    check_plugin("gwo_svr", surge(), QUICK)


def test_the_forecasting_plugins_import_nothing_heavy():
    code = "import sys, netwarden_gwo_svr.plugin, netwarden_lfrbf.plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy", "pandas", "numba"} & set(loaded)
