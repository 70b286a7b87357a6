"""Each command and each kind of input and output, at two sizes. Needs editcap and GNU time.

python -m benchmarks.commands DATA_FOLDER [--only WORD]
"""

import argparse
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from xopen import xopen

from benchmarks.loads import FOLDER, NETWARDEN, make_load, measure, repeat_frames
from benchmarks.markdown import print_head, print_row
from benchmarks.rule_cost import write_blocklist
from netwarden.testing import Traffic

SIZES = 100_000, 1_000_000
SMALL = Path(__file__).parent.parent / "pcaps" / "break-in.pcap.gz"
FRAME = "import sys, netwarden; netwarden.Pipeline().flow_frame(sys.argv[1])"
FEED = """
import sys, dpkt, netwarden
pipeline = netwarden.Pipeline()
for seconds, frame in dpkt.pcap.Reader(open(sys.argv[1], "rb")):
    pipeline.feed(frame, seconds)
pipeline.finish()
"""

Case = tuple[str, list[object]]


def converted(source: Path, suffix: str) -> Path:
    path = source.with_suffix(suffix)
    if path.exists():
        return path
    if suffix == ".pcapng":
        subprocess.run(["editcap", source, path], check=True)
    elif suffix == ".d":
        path.mkdir()
        subprocess.run(
            ["editcap", "-F", "pcap", "-c", "200", source, path / "part.pcap"], check=True
        )
    else:
        with source.open("rb") as plain, xopen(path, "wb", compresslevel=1) as packed:
            shutil.copyfileobj(plain, packed, 1 << 20)
    return path


def made_up(size: int) -> dict[str, Path]:
    """Return traffic of one sort each. The last three are meant to be costly."""

    def padded(traffic: Traffic) -> list[bytes]:
        return [frame.ljust(200, b"\0") for _, frame in traffic.frames]

    web = Traffic().connection("[fd00::1]:40000", "[2001:db8::1]:443", [bytes(100)] * 14)
    lookups = Traffic().dns("10.0.0.1:5000", "10.0.0.2:53", "www.example.com", "192.0.2.1")
    loop = bytes.fromhex("000101000001000000000000") + b"\x01a\xc0\x0c" + bytes(4)
    (fragment,) = padded(Traffic().udp("10.0.0.1:5000", "10.0.0.2:9", bytes(100)))
    later = fragment[:20] + struct.pack("!H", 0x2010) + fragment[22:]
    looping = padded(Traffic().udp("10.0.0.1:5000", "10.0.0.2:53", loop))
    # The two ends of each flow are alike, which defeats a hash by xor or difference.
    mirrored = [27, 28, 29, 35], [31, 32, 33, 37]
    return {
        "IPv6": repeat_frames("ipv6", padded(web), size, [35, 51]),
        "DNS": repeat_frames("dns", padded(lookups), size, [27, 31, 55, 56, 57]),
        "new flows": repeat_frames("new", [fragment], size, [*mirrored[0], *mirrored[1]]),
        "new flows, made to collide": repeat_frames("colliding", [fragment], size, *mirrored),
        "DNS pointer loops": repeat_frames("loops", looping, size, [28, 29]),
        "endless fragments": repeat_frames("fragments", [later], size, [18, 19, 28, 29]),
    }


def write_rules(path: Path, count: int) -> Path:
    rules = (
        f"ip saddr 10.{rule >> 8}.{rule & 255}.0/24 tcp dport {1000 + rule % 500} accept"
        for rule in range(count)
    )
    head = "table inet filter {\nchain input {\ntype filter hook input priority 0; policy drop;"
    path.write_text("\n".join([head, *rules, "}\n}\n"]))
    return path


def write_series(path: Path, count: int) -> Path:
    days = 100 + 50 * np.sin(np.arange(count) * 2 * np.pi / 288)
    np.savetxt(path, np.random.default_rng(0).poisson(days), "%d")
    return path


def write_days(path: Path, minutes: int) -> Path:
    """Write a packet a minute, so that the forecasters have all the work."""
    traffic = Traffic(gap=60)
    for size in np.random.default_rng(0).integers(20, 1400, minutes).tolist():
        traffic.udp("10.0.0.1:5000", "10.0.0.2:514", bytes(size))
    return traffic.write(path)


def replays(mixed: Path, flood: Path, size: int) -> Iterator[Case]:
    eve = ["--format", "eve"]
    yield "`replay`, pcap", [mixed, *eve]
    forms = {"pcapng": ".pcapng", "gzip": ".gz", "zstd": ".zst", "files of 200 packets": ".d"}
    for name, suffix in forms.items():
        yield f"`replay`, {name}", [converted(mixed, suffix), *eve]
    for name, path in made_up(size).items():
        yield f"`replay`, all {name}", [path, *eve]
    yield "`replay`, N / 100 minutes", [write_days(FOLDER / f"days-{size}.pcap", size // 100), *eve]
    yield "`replay --only`", [mixed, "--only", "192.168.0.0/16"]
    yield "`replay --flows`", [mixed, "--flows", *eve]
    for name, path in ("mixed", mixed), ("flood", flood):
        yield f"`replay --report`, {name}", [path, "--report", FOLDER / "report.html"]
    for jobs in 1, 2:
        yield f"`replay --jobs {jobs}`, eight captures", [*[mixed] * 8, "--jobs", jobs]


def commands(mixed: Path, flood: Path, size: int) -> Iterator[Case]:
    yield from ((name, ["replay", *words]) for name, words in replays(mixed, flood, size))
    for form in "table", "csv", "eve", "parquet":
        yield f"`flows --format {form}`, flood", ["flows", flood, "--format", form]
    rules = write_rules(FOLDER / f"{size}.nft", size // 100)
    listed = write_blocklist(FOLDER / f"{size}.txt", size)
    packet = "tcp 10.0.3.1:40000 > 192.0.2.1:1003"
    yield "`rules check`, N / 100 rules", ["rules", "check", rules]
    yield "`rules explain`, N / 100 rules", ["rules", "explain", rules, packet]
    yield "`rules explain`, a blocklist of N", ["rules", "explain", listed, packet]
    model = ["--output", FOLDER / "model.npz"]
    yield "`train negsel`", ["train", "negsel", mixed, *model]
    labelled = [f"normal={mixed}", f"flood={flood}"]
    yield "`train ipso-bp`, N of each kind", ["train", "ipso-bp", *labelled, *model]
    series = write_series(FOLDER / f"{size}.csv", size // 100)
    for method in "gwo-svr", "lfrbf":
        yield (
            f"`forecast --method {method}`, N / 100 points",
            ["forecast", series, "--method", method],
        )


def cases(data: Path, size: int) -> dict[str, list[object]]:
    mixed, flood = (make_load(data, kind, size, 41) for kind in ("mixed", "flood"))
    return {name: [NETWARDEN, *words] for name, words in commands(mixed, flood, size)} | {
        "`Pipeline.flow_frame`, flood": [sys.executable, "-c", FRAME, flood],
        "`Pipeline.feed`, from dpkt's reader": [sys.executable, "-c", FEED, mixed],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    by_size = [cases(args.data, size) for size in SIZES]
    rows = {
        "`--help`": [[NETWARDEN, "--help"]],
        "`replay`, 3,329 packets": [[NETWARDEN, "replay", SMALL]],
        **{name: [each[name] for each in by_size] for name in by_size[0]},
    }
    print_head("Command", *(f"N = {size:,}" for size in SIZES))
    for name in (name for name in rows if args.only in name):
        found = [measure(*words, runs=args.runs) for words in rows[name]]
        cells = [f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in found]
        print_row(name, *cells, *[""] * (len(SIZES) - len(cells)))


if __name__ == "__main__":
    main()
