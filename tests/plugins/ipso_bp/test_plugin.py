import numpy as np
import pytest

from netwarden import Alert, Pipeline, Severity
from netwarden.testing import Traffic, check_plugin, drive
from netwarden_ipso_bp import model, train_default
from netwarden_learning.encoding import encode
from netwarden_learning.labelled.examples import Wanted
from netwarden_learning.labelled.inputs import Inputs


def alerts(traffic, settings=None):
    return [event for event in drive("ipso_bp", traffic, settings) if isinstance(event, Alert)]


def scan(client="203.0.113.9:40000", server="10.0.0.1"):
    traffic = Traffic()
    for port in range(2000, 2200):
        traffic.refused(client, f"{server}:{port}")
    return traffic


@pytest.mark.parametrize("ends", [("203.0.113.9", "10.0.0.1"), ("[2001:db8::9]", "[fd00::1]")])
def test_the_default_model_reports_a_scan_as_one_notice(ends):
    (alert,) = alerts(scan(f"{ends[0]}:40000", ends[1]))
    assert [str(alert.offender), str(alert.victim)] == [end.strip("[]") for end in ends]
    assert (alert.kind, alert.severity, alert.learned) == ("anomaly", Severity.NOTICE, True)
    assert alert.evidence["resembles"] == "port_scan"
    assert "port scan" in alert.message


def test_in_a_capture_that_it_was_not_trained_on_it_names_the_stranger_alone(break_in):
    assert {str(alert.offender) for alert in alerts(break_in)} == {"203.0.113.66"}


def test_it_adds_nothing_to_what_the_written_detectors_say_of_that_capture(break_in):
    plugins = {event.plugin for event in Pipeline().replay(break_in) if isinstance(event, Alert)}
    assert plugins == {"behaviour"}


def test_the_confidence_is_the_users_to_set():
    assert alerts(scan(), {"ipso_bp.confidence": 1}) == []


def test_it_keeps_the_invariants():
    check_plugin("ipso_bp", scan())


def test_the_shipped_model_is_what_the_script_makes_of_the_lab(root, break_in):
    shipped, trained = model.load(model.DEFAULT), train_default.train(root / "pcaps")
    assert (shipped.columns, shipped.kinds) == (trained.columns, trained.kinds), "train it again"
    table = Inputs([f"attack={break_in}"], Wanted()).read().table
    verdicts = [each.scores(encode(each.columns, table)) > 0.5 for each in (shipped, trained)]
    assert np.mean(verdicts[0] == verdicts[1]) > 0.9  # processors round differently
