import numpy as np
import pytest

from netwarden_gwo_svr.features import Layout, Past
from netwarden_gwo_svr.measuring import measure

LAYOUT = Layout(np.array([2, 7]), np.array([10]), np.array(True), np.array(False), np.array(2.0))


def test_a_ramp_is_measured_from_its_last_value_in_units_of_its_slope():
    past = Past(2.0 * np.arange(400), np.ones(400, bool))
    rows = measure(LAYOUT, past, np.array([400]))
    lags, medians, means, restless = [-1, -6], [-1, -2, -6, -24], [-7.5, -31.5, -127.5], [1]
    seasons = [each for back in (10, 25, 65) for each in (-back, 1, -2, -1, 2, 4)]
    assert (rows.last[0], rows.usual[0]) == (798, 2)
    assert rows.features[0] == pytest.approx([*lags, *medians, *means, *restless, *seasons, 399])


def test_a_change_in_a_gap_is_not_usual():
    past = Past(np.array([0.0, 2, 4, 900, 902]), np.array([True, True, True, False, True]))
    assert measure(LAYOUT, past, np.array([5])).usual[0] == 2
