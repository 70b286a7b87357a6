"""Lists of labelled captures: a `manifest.tsv` with file, class, attacker and victim."""

import csv
import ipaddress
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netwarden.addresses import Networks
from netwarden.errors import NetwardenError
from netwarden.records import Records
from netwarden.text import read_text
from netwarden_learning import files
from netwarden_learning.labelled.labels import NORMAL, sounds_normal

NAME = "manifest.tsv"
MOST_BYTES = 16 << 20
MOST_LINES = 100_000
_NO_ADDRESS = re.compile(r"many|-|([0-9a-f]{2}:){5}[0-9a-f]{2}", re.IGNORECASE)


class Entry(NamedTuple):
    path: Path
    kind: str
    attackers: Networks = Networks()  # none: any
    victims: Networks = Networks()

    def is_labelled(self, sightings: Records) -> NDArray[np.bool_]:
        """Return which flows are of this kind. Nothing is known of the others around an attack."""

        def among(networks: Networks, end: str) -> NDArray[np.bool_]:
            if self.kind == NORMAL or not networks:
                return np.ones(len(sightings), bool)
            return networks.holds(sightings[f"{end}_hi"], sightings[f"{end}_lo"])

        forth = among(self.attackers, "src") & among(self.victims, "dest")
        return forth | (among(self.attackers, "dest") & among(self.victims, "src"))


def to_kind(label: str) -> str:
    label = label.strip().lower()
    return NORMAL if sounds_normal(label) else label


def is_manifest(path: Path) -> bool:
    if path.suffix.lower() != ".tsv" or not path.is_file():
        return False
    lines = files.head(path).decode("utf-8-sig", "replace").splitlines()
    return bool(lines) and {"file", "class"} <= set(_names(lines[0]))


def read_manifest(path: Path) -> list[Entry]:
    header, *lines = read_text(path, MOST_BYTES).rstrip().split("\n", MOST_LINES + 1)
    if len(lines) > MOST_LINES:
        raise NetwardenError(f"{path} has more than {MOST_LINES:,} lines")
    names, entries = _names(header), []
    for number, line in enumerate(lines, start=2):
        if line.strip() and not line.startswith("#"):
            try:
                entries.append(_entry(path, dict(zip(names, _cells(line), strict=False))))
            except (ValueError, csv.Error) as error:
                raise NetwardenError(f"{path}, line {number}: {error}") from error
    return entries


class Manifests:
    """The manifests of one command. One is read once, however many of its captures are named."""

    def __init__(self) -> None:
        self.paths: list[Path] = []
        self._within: dict[Path, defaultdict[Path, list[Entry]]] = {}  # by manifest, then by place

    def read(self, path: Path) -> list[Entry]:
        self.paths.append(path)
        return read_manifest(path)

    def entries_at(self, path: Path) -> list[Entry]:
        """Return what the nearest manifest above says of a capture, or of those in a folder."""
        target = path.resolve()
        manifest = next(filter(is_manifest, (folder / NAME for folder in target.parents)), None)
        if manifest is None:
            return []
        if manifest not in self._within:
            self._within[manifest] = defaultdict(list)
            for entry in self.read(manifest):
                for place in (resolved := entry.path.resolve()), *resolved.parents:
                    self._within[manifest][place].append(entry)
        return self._within[manifest][target]


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter="\t"), [])]


def _names(header: str) -> list[str]:
    return [name.strip('" ').lower() for name in header.split("\t")]


def _entry(manifest: Path, row: dict[str, str]) -> Entry:
    if not row.get("file") or not row.get("class"):
        raise ValueError("it needs a file and a class, with a tab between them")
    attackers, victims = (_networks(row.get(side, "")) for side in ("attacker", "victim"))
    return Entry(manifest.parent / row["file"], to_kind(row["class"]), attackers, victims)


def _networks(cell: str) -> Networks:
    words = [word for word in re.split(r"[,\s]+", cell) if word and not _NO_ADDRESS.fullmatch(word)]
    return Networks(ipaddress.ip_network(word, strict=False) for word in words)
