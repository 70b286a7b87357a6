import json
import subprocess
import sys

import pytest

from netwarden.testing import Traffic

VALUES = [100 + 10 * (point % 6) for point in range(90)]


def forecast(*arguments, piped=None):
    command = [sys.executable, "-m", "netwarden", "forecast", *map(str, arguments)]
    return subprocess.run(command, input=piped, capture_output=True, text=True, check=False)


def events(*arguments, **options):
    done = forecast(*arguments, "--format", "eve", **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line)["forecast"] for line in done.stdout.splitlines()]


@pytest.fixture
def numbers(tmp_path):
    path = tmp_path / "series.txt"
    path.write_text("\n".join(map(str, VALUES)))
    return path


def test_a_backtest_gives_one_event_a_point_with_the_actual_value(numbers):
    found = events(numbers, "--backtest", 0.33)
    assert [each["actual"] for each in found] == VALUES[-30:]
    assert [each["value"] for each in found] == pytest.approx(VALUES[-30:], abs=2)


def test_a_horizon_from_a_pipe(numbers):
    found = events("-", "--horizon", 6, piped=numbers.read_text())
    assert [each["value"] for each in found] == pytest.approx(VALUES[:6], abs=2)


def test_a_capture_gets_a_step_that_fits_it(tmp_path):
    traffic = Traffic(gap=0.25)
    for _ in range(1000):
        traffic.udp("10.0.0.1:5000", "10.0.0.2:5001", bytes(58))
    found = events(traffic.write(tmp_path / "a.pcap"), "--series", "bytes", "--method", "lfrbf")
    assert [(each["series"], each["method"], each["value"]) for each in found] == [
        ("bytes", "lfrbf", 400)
    ] * 12


def test_the_plot_keeps_a_hostile_name_as_text(tmp_path):
    (tmp_path / "a.csv").write_text("\x1b[2J[bold]\n" + "5\n" * 40)
    shown = forecast(tmp_path / "a.csv", "--backtest", 0.2).stdout
    assert r"\x1b[2J[bold], forecast by gwo-svr" in shown
    assert "┌" in shown
    assert "Inside the 90% band: 100.0%" in shown


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--backtest", 0.9], 1, "too little history to forecast value: 9 points"),
        (["--backtest", 33], 2, "between 0 and 1"),
        (["--method", "gwo"], 2, "gwo-svr"),
    ],
)
def test_a_wrong_request_is_named(numbers, arguments, status, message):
    done = forecast(numbers, *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr


def test_the_output_never_overwrites_the_input(numbers):
    before = numbers.read_text()
    assert forecast(numbers, "--output", numbers).returncode == 2
    assert numbers.read_text() == before
