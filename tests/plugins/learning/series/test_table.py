import contextlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from netwarden import NetwardenError
from netwarden.records import SECOND
from netwarden_learning.series.inputs import read_series
from netwarden_learning.series.table import Hints

NOON = 1_705_233_600  # 2024-01-14T12:00:00Z
VALUES = [1234.5, 7, 20]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **hints):
        (tmp_path / "series.csv").write_bytes(text.encode(encoding))
        return read_series(str(tmp_path / "series.csv"), Hints(**hints), {})[0]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "1234.5\n7\n20",
        "\ufeffbytes\r\n1234.5\r\n\r\n7\r\n2e1\r\n",
        "# exported\n1.234,5\n7\n20\n",
        '"1,234.5"\n7\n20\n',
        "1234,5\n7,0\n20,0\n",
        ",load\n0,1234.5\n1,7\n2,20\n",
        "1,1234.5\n2,7\n3,20\n",
    ],
)
def test_a_column_of_numbers(read, text):
    timeline = read(text)
    assert (timeline.values.tolist(), timeline.step_seconds) == (VALUES, None)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("timestamp,value", "2024-01-14 {hour}:00:00,{value}"),
        ("", "2024-01-14T{later}:00:00+01:00,{value}"),
        ("sep=;\nTraffic report;;\n;;\nZeit;Wert;", "14.01.2024 {hour}:00;{comma};"),
        ("Date\tTime\tBytes", "1/14/2024\t{hour}:00\t{value}"),
        ("bytes,host,when", '{value},gate,"Jan 14, 2024 {hour}:00"'),
        ("time,value", "{epoch},{value}"),
        ("", "{epoch}000,{value}"),
        ("Date,Bytes", "{serial},{value}"),
    ],
)
def test_a_table_with_times(read, header, row):
    rows = [
        row.format(
            hour=12 + at, later=13 + at, epoch=NOON + 3600 * at, serial=45_305.5 + at / 24,
            value=value, comma=str(value).replace(".", ","),
        )
        for at, value in enumerate(VALUES)
    ]  # fmt: skip
    timeline = read("\n".join([header, *rows]))
    assert timeline.values.tolist() == VALUES
    assert (timeline.times // SECOND).tolist() == [NOON, NOON + 3600, NOON + 7200]
    assert timeline.step_seconds == 3600


def table(*rows):
    return "time,value\n" + "".join(f"{NOON + 60 * minute},{value}\n" for minute, value in rows)


def test_missing_rows_and_values_are_gaps(read):
    timeline = read(table((0, 5), (1, ""), (2, 6), (3, "#N/A"), (4, 7), (100, 8)))
    assert (timeline.places.tolist(), timeline.values.tolist()) == ([0, 2, 4, 100], [5, 6, 7, 8])


def test_rows_are_sorted_and_copies_left_out(read):
    assert read(table((2, 7), (0, 5), (1, 6), (0, 5))).values.tolist() == [5, 6, 7]


def test_a_few_repeated_times_are_averaged_with_a_warning(read, caplog):
    assert read(table((0, 3), *((minute, 1) for minute in range(30)))).values[0] == 2
    assert "2 rows repeat a time" in caplog.text


def test_hints_settle_what_is_ambiguous(read):
    text = "day;in;out\n01/02/2024;1.234;1\n02/02/2024;2.345;2\n"
    timeline = read(text, series="in", decimal=",", time_format="%d/%m/%Y")
    assert (timeline.values.tolist(), timeline.step_seconds) == ([1234, 2345], 86_400)


def test_a_step_averages_uneven_rows(read):
    assert read(table((0, 1), (3, 3), (11, 8)), step_seconds=600).values.tolist() == [2, 8]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no number"),
        ("1\n2\nmany\n", "line 3: 'many' is not a number"),
        ("1\n1e999\n", "line 2: '1e999' is beyond"),
        ("1,234\n1,100\n", "line 1: .* --decimal"),
        ("day,n\n01/02/2024,1\n02/02/2024,2\n", "line 2: .* day or the month first"),
        ("day,n\n2024-01-01,1\nTotal,1\n", "line 3: 'Total' is not a time"),
        ("day,n\n2024-01-01,1\n2024-01-02,1,5\n", "line 3 has 3 cells"),
        ("day,in,out\n2024-01-01,5,7\n", "--series: in, out"),
        ("at,n\n23:00,1\n00:00,2\n", "line 3: .* need dates"),
        (table((0, 1), (0, 2), (1, 1), (1, 2)), "4 rows repeat a time"),
        (table((0, 1), (2, 1), (5, 1), (12, 1), (22, 1)), "not evenly spaced"),
        pytest.param("1," * 2000, "1,000 columns", id="columns"),
        pytest.param("1\n" + "1," * 60_000, "line 2 is over 100,000 characters", id="line"),
        pytest.param("\n" * 2_100_000, "more than 2,000,000 lines", id="lines"),
        pytest.param("1," * 999 + "\n1,2" * 20_001, "20,000,000 cells", id="cells"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(NetwardenError, match=f"series.csv: .*{cause}"):
        read(text)


def test_numbers_that_would_overflow_the_clock_are_refused(read):
    assert read("1\n" * 46_000, step_seconds=86_400).times[-1] == 45_999 * 86_400 * SECOND
    with pytest.raises(NetwardenError, match="shorter --step"):
        read("1\n" * 47_000, step_seconds=86_400)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf_16_is_named(read, encoding):
    with pytest.raises(NetwardenError, match="UTF-16"):
        read("1\n2\n", encoding)


PIECES = ["\n", "\n", ",", ";", "\t", '"', " ", "-", ".", "#", "1", "07", "e99", "time", "nan"]
PIECES += ["2024-01-14", "13/01/24", "12:30", "+01:00", "1705233600", "Jan", "{"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
def test_any_text_gives_an_ordered_series_or_a_message(read, text):
    with contextlib.suppress(NetwardenError):
        timeline = read(text)
        assert np.isfinite(timeline.values).all()
        assert (np.diff(timeline.places) > 0).all()
