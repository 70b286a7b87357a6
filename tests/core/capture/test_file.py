import bz2
import gzip
import lzma
import struct
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from xopen import xopen

from netwarden import NetwardenError
from netwarden.capture.merge import Captures

FRAMES = [bytes([number]) * (20 + number) for number in range(40)]


def pcap(frames=FRAMES, order="<", magic=0xA1B2C3D4, extra=b""):
    records = (
        struct.pack(f"{order}4I", 1000 + index, 5, len(frame), len(frame) + 7) + extra + frame
        for index, frame in enumerate(frames)
    )
    return struct.pack(f"{order}IHH4I", magic, 2, 4, 0, 0, 65535, 1) + b"".join(records)


def block(order, kind, body):
    body += bytes(-len(body) % 4)
    size = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + size + body + size


def section(order):
    return block(order, 0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1))


def interface(order, link, snap=0, options=b""):
    return block(order, 1, struct.pack(f"{order}HHI", link, 0, snap) + options)


def enhanced(order, number, ticks, frame):
    head = struct.pack(
        f"{order}5I", number, ticks >> 32, ticks & 0xFFFFFFFF, len(frame), len(frame)
    )
    return block(order, 6, head + frame)


def read(tmp_path, content, batch_size=1000):
    (tmp_path / "capture").write_bytes(content)
    captures = Captures([tmp_path / "capture"], batch_size)
    found = [
        (
            int(row["stamp"]),
            int(row["link"]),
            int(row["length"]),
            data[row["offset"] :][: row["captured"]].tobytes(),
        )
        for data, packets, _ in captures
        for row in packets
    ]
    return found, captures.problems


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("magic", "nanoseconds", "extra"),
    [(0xA1B2C3D4, 5000, b""), (0xA1B23C4D, 5, b""), (0xA1B2CD34, 5000, bytes(8))],
)
def test_every_form_of_pcap_gives_its_times_and_lengths(tmp_path, order, magic, nanoseconds, extra):
    found, problems = read(tmp_path, pcap(order=order, magic=magic, extra=extra), batch_size=7)
    assert found == [
        ((1000 + index) * 10**9 + nanoseconds, 1, len(frame) + 7, frame)
        for index, frame in enumerate(FRAMES)
    ]
    assert not problems


def test_link_resolution_and_offset_belong_to_each_interface_of_each_section(tmp_path):
    binary = struct.pack("<HHB3x", 9, 1, 0x80 | 10) + struct.pack("<HHq", 14, 8, 100)
    content = b"".join(
        [
            section("<"),
            interface("<", 1),
            interface("<", 101, options=binary),
            block("<", 0xBAD, b"custom"),
            enhanced("<", 1, 1024 + 512, b"raw"),
            enhanced("<", 0, 2_000_001, b"ethernet"),
            section(">"),
            interface(">", 113, 4, struct.pack(">HHB3x", 9, 1, 12)),
            enhanced(">", 0, 3 * 10**12 + 500 * 10**9, b"pico"),
            block(">", 3, struct.pack(">I", 9) + b"simp"),
        ]
    )
    assert read(tmp_path, content) == (
        [
            (101_500_000_000, 101, 3, b"raw"),
            (2_000_001_000, 1, 8, b"ethernet"),
            (3_500_000_000, 113, 4, b"pico"),
            (3_500_000_000, 113, 9, b"simp"),
        ],
        [],
    )


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compression_is_known_by_content_and_not_by_name(tmp_path, suffix):
    with xopen(tmp_path / f"packed.{suffix}", "wb", threads=0) as file:
        file.write(pcap())
    assert read(tmp_path, (tmp_path / f"packed.{suffix}").read_bytes()) == read(tmp_path, pcap())


def test_a_plain_capture_may_be_named_gz(tmp_path):
    (tmp_path / "a.pcap.gz").write_bytes(pcap())
    assert sum(len(each.packets) for each in Captures([tmp_path / "a.pcap.gz"])) == len(FRAMES)


def test_a_cut_file_gives_all_before_the_cut_and_says_so(tmp_path):
    found, (problem,) = read(tmp_path, pcap()[:-3])
    assert [each[3] for each in found] == FRAMES[:-1]
    assert "cut short after 39 packets" in problem


def test_a_cut_gzip_file_gives_all_that_zlib_can_unpack(tmp_path):
    frames = [struct.pack("I", index * 2654435761 % 2**32) * 10 for index in range(20_000)]
    cut = gzip.compress(pcap(frames))[:-20_000]
    whole_records = (len(zlib.decompressobj(31).decompress(cut)) - 24) // 56
    found, (problem,) = read(tmp_path, cut)
    assert len(found) == whole_records > 0
    assert "cut short" in problem


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_a_missing_trailer_costs_no_packet(tmp_path, compress):
    found, problems = read(tmp_path, compress(pcap())[:-4])
    assert (len(found), len(problems)) == (len(FRAMES), 1)


@pytest.mark.parametrize("rubbish", [b"\xff" * 64, bytes(64)])
def test_a_damaged_record_ends_the_file(tmp_path, rubbish):
    found, (problem,) = read(tmp_path, pcap(FRAMES[:5]) + rubbish)
    assert len(found) == 5
    assert "damaged after 5 packets" in problem


def test_a_packet_of_an_unknown_interface_is_damage(tmp_path):
    _, (problem,) = read(tmp_path, section("<") + interface("<", 1) + enhanced("<", 1, 0, b"x"))
    assert "interface" in problem


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"time,source\n1,2\n", "it is text"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
        (gzip.compress(b"\x00\x01\x02\x03" * 9, mtime=0), "starts with 00 01 02 03"),
        (pcap()[:10], "cut short inside its header"),
    ],
)
def test_what_is_no_capture_is_named_with_the_cause(tmp_path, content, cause):
    with pytest.raises(NetwardenError, match=f"capture.*{cause}"):
        read(tmp_path, content)


@given(st.booleans(), st.lists(st.tuples(st.integers(4, 400), st.integers(0, 255)), max_size=6))
def test_a_mutated_file_yields_only_bytes_that_it_holds(tmp_path, next_generation, changes):
    blocks = [section("<"), interface("<", 1), *(enhanced("<", 0, 1, each) for each in FRAMES)]
    content = bytearray(b"".join(blocks) if next_generation else pcap())
    for at, value in changes:
        content[at] = value
    found, _ = read(tmp_path, bytes(content))
    assert all(frame in content and stamp >= 0 for stamp, _, _, frame in found)


@pytest.mark.parametrize(("count", "read_too"), [(65_536, True), (65_537, False)])
def test_a_section_has_a_limit_on_interfaces(tmp_path, count, read_too):
    content = section("<") + interface("<", 1) * count + enhanced("<", 65_535, 5, b"last")
    found, problems = read(tmp_path, content)
    assert [frame for *_, frame in found] == [b"last"] * read_too
    assert ["more than 65,536 interfaces" in each for each in problems] == [True] * (not read_too)


def test_packets_that_change_in_size_are_all_read(tmp_path):
    frames = [bytes([number % 251]) * size for size in (9, 9000, 30) for number in range(300)]
    found, problems = read(tmp_path, pcap(frames), batch_size=64)
    assert ([frame for *_, frame in found], problems) == (frames, [])
