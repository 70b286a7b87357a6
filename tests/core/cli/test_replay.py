import csv
import gzip
import io
import json
import os
import pty
import signal
import subprocess
import sys

import pyarrow.parquet
import pytest

from netwarden.testing import Traffic

HOSTILE = "=cmd|'/c calc'!A1 \x1b]0;owned\x07 [bold red]<script>"
ECHOING_PLUGIN = """
from netwarden import Alert, Severity, hookimpl

@hookimpl
def detect(batch):
    for message in batch.dns:
        yield Alert(time=message.time, kind="echo", severity=Severity.WARNING, message=message.name)
"""


def events(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_summary_says_who_attacked_whom_and_what_to_do(netwarden, break_in):
    done = netwarden("replay", break_in, "--timings")
    assert (
        "203.0.113.66 (outside): port scan, then password guessing, then probably got in"
        in done.stdout
    )
    assert "192.168.1.10" in done.stdout
    assert "block 203.0.113.66 for 10 min" in done.stdout
    assert " s  behaviour" in done.stderr


def test_eve_has_the_fields_that_tools_read(netwarden, break_in):
    found = events(
        netwarden("replay", break_in, "--format", "eve", "--fail-on", "warning", status=3)
    )
    alert = next(each for each in found if each["event_type"] == "alert")
    assert (alert["src_ip"], alert["alert"]["metadata"]["kind"]) == ("203.0.113.66", ["port_scan"])
    assert {"action", "gid", "signature_id", "rev", "signature", "category"} < alert["alert"].keys()
    assert alert["timestamp"].endswith("+0000")
    assert {each["event_type"] for each in found} == {"alert", "action", "stats"}


def test_standard_input_gives_the_files_result(netwarden, break_in):
    piped = netwarden("replay", "-", "--format", "eve", input=break_in.read_bytes(), text=False)
    assert events(piped) == events(netwarden("replay", break_in, "--format", "eve"))


def test_a_cut_capture_gives_its_findings_and_status_1(netwarden, break_in, tmp_path):
    (tmp_path / "cut").write_bytes(gzip.decompress(break_in.read_bytes())[:-10])
    done = netwarden("replay", tmp_path / "cut", status=1)
    assert "port scan" in done.stdout
    assert "cut short" in done.stderr


def test_wrong_input_is_1_and_wrong_usage_is_2(netwarden, break_in, tmp_path):
    assert "it is text" in netwarden("replay", __file__, "-o", tmp_path / "out", status=1).stderr
    assert (
        "did you mean"
        in netwarden("replay", break_in, "--set", "flows.capasity=1", status=2).stderr
    )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("option", ["--output", "--report"])
def test_no_output_overwrites_an_input(netwarden, tmp_path, option):
    before = Traffic().ping("10.0.0.1", "10.0.0.2").write(tmp_path / "a.pcap").read_bytes()
    arguments = [tmp_path / "a.pcap", "--format", "table", option, tmp_path / "a.pcap"]
    netwarden("replay", *arguments, status=2)
    assert (tmp_path / "a.pcap").read_bytes() == before


@pytest.mark.parametrize(("name", "hint"), [("a.xlsx", ".csv"), ("a.html", "--report")])
def test_text_is_not_written_under_another_formats_name(netwarden, tmp_path, name, hint):
    capture = Traffic().ping("10.0.0.1", "10.0.0.2").write(tmp_path / "a.pcap")
    assert hint in netwarden("replay", capture, "--output", tmp_path / name, status=2).stderr
    assert not (tmp_path / name).exists()


def test_an_unknown_link_type_is_said(netwarden, tmp_path):
    content = Traffic().ping("10.0.0.1", "10.0.0.2").write(tmp_path / "a").read_bytes()
    (tmp_path / "a").write_bytes(content[:20] + (189).to_bytes(4, sys.byteorder) + content[24:])
    assert "link type 189" in netwarden("replay", tmp_path / "a", status=1).stderr


def test_hostile_names_stay_text_in_a_terminal_and_a_spreadsheet(netwarden, tmp_path):
    (tmp_path / "echo.py").write_text(ECHOING_PLUGIN)
    (tmp_path / "rules").write_text(
        f'*filter\n:INPUT ACCEPT\n-A INPUT -m comment --comment "{HOSTILE}" -j DROP\nCOMMIT\n'
    )
    capture = (
        Traffic().dns("10.0.0.1:5000", "10.0.0.2:53", HOSTILE).write(tmp_path / "\x1b[2J.pcap")
    )
    arguments = "replay", capture, "--plugin", tmp_path / "echo.py", "--rules", tmp_path / "rules"
    shown = netwarden(*arguments).stdout
    assert "\x1b" not in shown
    assert shown.count(r"\x1b]0;owned\x07 [bold red]") == 2
    (row,) = csv.DictReader(io.StringIO(netwarden(*arguments, "--format", "csv").stdout))
    assert row["message"].startswith("'=cmd")


def test_alerts_go_to_parquet_by_the_files_name(netwarden, break_in, tmp_path):
    netwarden("replay", break_in, "--silence", "port_scan", "-o", tmp_path / "a.parquet")
    kinds = pyarrow.parquet.read_table(tmp_path / "a.parquet")["kind"].to_pylist()
    assert "brute_force" in kinds
    assert "port_scan" not in kinds


def test_ctrl_c_gives_what_was_found_after_a_progress_bar(break_in):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "netwarden", "replay", "-", "--format", "eve"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}
    with subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **pipes) as process:
        os.close(terminal)
        process.stdin.write(gzip.decompress(break_in.read_bytes()))
        process.stdin.flush()
        assert b"port_scan" in process.stdout.readline()
        shown = b""
        while b"Reading" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.readlines()[-1])["event_type"] == "stats"
        assert process.wait() == 1
    os.close(screen)
