import pytest

from netwarden import NetwardenError, Pipeline, UsageError
from netwarden.settings import read_settings


def test_assignments_lie_over_the_file_and_options_add_to_lists(tmp_path):
    file = tmp_path / "a.toml"
    file.write_bytes(
        b'\xef\xbb\xbf[flows]\r\ncapacity = 9\r\ninterval = 5\r\n[site]\r\nhome = "10.0.0.0/8"'
    )
    given = read_settings(file, ["flows.capacity=7", "response.allow=192.0.2.1, 2001:db8::/32"])
    settings = Pipeline(given, home="fd00::/8").settings
    assert (settings.flows.capacity, settings.flows.interval) == (7, 5)
    assert settings.response.allow == ("192.0.2.1", "2001:db8::/32")
    assert settings.site.home == ("10.0.0.0/8", "fd00::/8")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("flows.capacty=1", r"did you mean flows\.capacity"),
        ("flow.capacity=1", "did you mean flows"),
        ("report.evidence_packet=1", r"did you mean report\.evidence_packets"),
        ("flows.capacity=0", r"flows\.capacity cannot be 0"),
        ("flows.interval=nan", r"flows\.interval cannot be"),
        ("flows.interval=0.000001", r"flows\.interval cannot be"),
        ("site.home=10.0.0.0/33", "neither an IP address nor a network"),
        ("plugins.disable=behavior", "did you mean behaviour"),
        ("alerts.silence=port-scan", "did you mean port_scan"),
        ("capacity=1", r"section\.key=value"),
    ],
)
def test_a_slip_is_an_error_that_helps(assignment, message):
    with pytest.raises(UsageError, match=message):
        Pipeline(read_settings(None, [assignment])).chain()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[flows\n", "line 1"),
        ("a=1".encode("utf-16"), "save it as UTF-8"),
        (b"a=" + b"9" * 5000, "not valid TOML"),
        (b"a=" + b"[" * 5000, "not valid TOML"),
        (b"a." * 5000 + b"b=1", "more than 100 parts"),
        (b"#" * (16 << 20) + b"\n", "limit of 16 MiB"),
    ],
    ids=["syntax", "utf-16", "digits", "nesting", "dots", "size"],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, message):
    (tmp_path / "a.toml").write_bytes(content)
    with pytest.raises(NetwardenError, match=rf"a\.toml.*{message}"):
        Pipeline(tmp_path / "a.toml")
