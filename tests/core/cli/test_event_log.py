import contextlib
import resource

import pytest

from netwarden import Alert, Severity, UsageError, storage
from netwarden.cli.event_log import EventLog
from netwarden.cli.watch_view import as_lines


def encode(numbers):
    return b"".join(b"%09d\n" % number for number in numbers)


def test_a_log_that_runs_out_of_room_keeps_whole_lines_and_counts_the_rest(tmp_path, caplog):
    path, limits = tmp_path / "log", resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_bytes(encode([0]))
    with contextlib.closing(EventLog(path, encode)) as log:
        resource.setrlimit(resource.RLIMIT_FSIZE, (35, limits[1]))
        try:
            log.write([1, 2, 3, 4])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        log.write([5])
    assert path.read_bytes() == encode([0, 1, 2, 5])
    assert "2 events could not be written" in caplog.text


def test_a_log_that_cannot_be_reopened_stays_open(tmp_path):
    (tmp_path / "logs").mkdir()
    with contextlib.closing(EventLog(tmp_path / "logs/log", encode)) as log:
        (tmp_path / "logs").rename(tmp_path / "moved")
        log.reopen()
        log.write([1])
    assert (tmp_path / "moved/log").read_bytes() == encode([1])


def test_text_from_a_packet_cannot_steer_the_terminal_or_add_a_line():
    alert = Alert(time=0, kind="dga", severity=Severity.WARNING, message="\x1b[2J[red]\nx")
    assert as_lines([alert]).endswith(b"\\x1b[2J[red]\\nx\n")


def test_a_log_is_not_appended_to_a_model(tmp_path):
    storage.save(tmp_path / "model", "model", 1, {}, {})
    with pytest.raises(UsageError, match="is a model"):
        EventLog(tmp_path / "model", as_lines)
