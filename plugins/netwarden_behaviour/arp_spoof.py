"""A machine on the link claims an address that is not its own, by ARP or neighbour discovery.

A changed MAC address proves nothing: DHCP and failover change it too, and a proxy answers for
others. But they answer when asked, or tell everyone briefly. A spoofer tells its victim unasked.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from netwarden import Alert, Batch, Context, Severity
from netwarden.addresses import Address, to_mac
from netwarden.jit import inner
from netwarden.records import SECOND
from netwarden.text import counted
from netwarden_behaviour.detector import Case, Detector
from netwarden_behaviour.notebook import (
    ARP_SPOOF,
    blend,
    file_under,
    heading,
    memo,
    source_of,
    target_of,
    write_clue,
)
from netwarden_behaviour.settings import BehaviourSettings
from netwarden_behaviour.tally import Counting

_REPEATED, _PERSISTENT, _CONTESTED, _RACING, _ASKS_FOR_IT, _CROSSWISE = np.arange(6)
_REASONS = (
    "in a stream of replies that nobody asked for",
    "again and again while another machine holds it",
    "unasked while another machine holds it",
    "in a race with the machine that holds it",
    "unasked, though it asks for that address itself",
    "and told each of two hosts that it is the other",
)
_WEIGHTS = (0.25, 0.25, 1.0, 1.0, 2.0, 2.0)
_ANSWER_WITHIN = 5 * SECOND
_REMEMBERED = 600 * SECOND
_SAME_BURST = SECOND // 2  # a mirror port repeats frames, and a failover announces in bursts
_RAPID, _STEADY = 3 * SECOND, 12 * SECOND  # hosts refresh their caches at most every 15 s
# Memos, and what their time, value and other hold
_QUESTION = heading("question")  # of a host for an address: when
_HOLDERS = heading("holders")  # of an address: when its latest holder spoke, and its MAC
_DISPLACED = heading("displaced")  # the same of the holder before
_BINDING = heading("binding")  # of a MAC to an address: when it pushed, asked for, and forced it
_STATION = heading("station")  # of a MAC: nothing, and the halves of its own address
_FORCED = heading("forced")  # of a MAC, an address and who was told: when


@inner
def _accuse(notebook: Any, packet: Any, mac: int, hi: Any, lo: Any, sign: Any) -> None:
    clue = write_clue(notebook, ARP_SPOOF, packet, _WEIGHTS[sign])
    clue.mac, clue.dest_hi, clue.dest_lo = packet.src_mac or mac, hi, lo
    station = memo(notebook, np.uint64(clue.mac), _STATION)
    clue.src_hi, clue.src_lo, clue.sign, clue.flow = station.value, station.other, sign, 0
    file_under(notebook, clue, np.uint64(clue.mac), np.uint64(0), blend(lo, np.uint64(clue.time)))


@inner
def _on_link(packet: Any, address: Any) -> Any:
    return blend(address, np.uint64(packet.vlan << 16 | packet.interface))


@inner
def _rival_spoke(notebook: Any, packet: Any, mac: int, address: Any) -> int:
    """Return how long ago another machine used the address in the ordinary way."""
    holders = memo(notebook, _on_link(packet, address), _HOLDERS)
    if holders.value == mac:
        holders = memo(notebook, _on_link(packet, address), _DISPLACED)
    return int(packet.time - holders.time if holders.value else _REMEMBERED)


@inner
def _hold(notebook: Any, packet: Any, mac: int, address: Any) -> None:
    holders = memo(notebook, _on_link(packet, address), _HOLDERS)
    before, spoke = holders.value, holders.time
    holders.value, holders.time = mac, packet.time
    if before != mac:
        displaced = memo(notebook, _on_link(packet, address), _DISPLACED)
        displaced.value, displaced.time = before, spoke


@inner
def _push(notebook: Any, packet: Any, mac: int, hi: Any, lo: Any, forced: bool) -> None:
    """Judge a claim that nobody asked for. A `forced` one is a reply sent to one host."""
    address, now, sign = blend(hi, lo), packet.time, np.int64(-1)
    contested = _rival_spoke(notebook, packet, mac, address) < _REMEMBERED
    binding = memo(notebook, blend(address, np.uint64(mac)), _BINDING)
    gap, asked_for = now - binding.time, binding.value and now - binding.value < _REMEMBERED
    if gap >= _SAME_BURST:
        binding.time = now
    if forced:
        binding.other = now
        memo(notebook, blend(blend(address, target_of(packet)), np.uint64(mac)), _FORCED).time = now
        mirrored = memo(notebook, blend(blend(target_of(packet), address), np.uint64(mac)), _FORCED)
        if mirrored.time and now - mirrored.time < _STEADY:
            sign = _CROSSWISE
        elif asked_for:
            sign = _ASKS_FOR_IT
        elif contested:
            sign = _CONTESTED
        elif gap <= _RAPID:
            sign = _REPEATED
    elif contested and gap <= _STEADY:
        sign = _PERSISTENT
    if sign >= 0 and gap >= _SAME_BURST:
        _accuse(notebook, packet, mac, hi, lo, sign)


@inner
def note_question(notebook: Any, packet: Any, mac: int, hi: Any, lo: Any, to_all: bool) -> None:
    """Take a question for an address, which also claims the asker's own."""
    asker, address = source_of(packet), blend(hi, lo)
    memo(notebook, blend(asker, address), _QUESTION).time = packet.time
    if not to_all:
        _push(notebook, packet, mac, packet.src_hi, packet.src_lo, to_all)
        return
    contested = _rival_spoke(notebook, packet, mac, asker) < _REMEMBERED
    _hold(notebook, packet, mac, asker)
    station = memo(notebook, np.uint64(mac), _STATION)
    if station.other == 0 and not contested:
        station.value, station.other = packet.src_hi, packet.src_lo
    binding = memo(notebook, blend(address, np.uint64(mac)), _BINDING)
    binding.value = packet.time
    if binding.other and packet.time - binding.other < _REMEMBERED:
        binding.other = 0
        _accuse(notebook, packet, mac, hi, lo, _ASKS_FOR_IT)


@inner
def note_answer(notebook: Any, packet: Any, mac: int, hi: Any, lo: Any, to_all: bool) -> None:
    """Take a reply or an announcement that an address is at a MAC."""
    address = blend(hi, lo)
    asked = memo(notebook, blend(target_of(packet), address), _QUESTION).time
    if not asked or packet.time - asked > _ANSWER_WITHIN:
        _push(notebook, packet, mac, hi, lo, not to_all and address != target_of(packet))
        return
    asked_for = memo(notebook, blend(address, np.uint64(mac)), _BINDING).value
    if asked_for and _rival_spoke(notebook, packet, mac, address) < _SAME_BURST:
        _accuse(notebook, packet, mac, hi, lo, _RACING)
    _hold(notebook, packet, mac, address)


class ArpSpoof(Detector):
    kind, code, technique = "arp_spoof", ARP_SPOOF, "T1557.002"
    severity = Severity.CRITICAL

    def __init__(self, settings: BehaviourSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._parties: dict[int, tuple[Address | None, Address]] = {}  # by the case's slot

    def counting(self) -> Counting:
        return Counting(self.settings.arp_spoof.claims, self.settings.arp_spoof.seconds)

    def describe(self, case: Case, batch: Batch) -> Iterator[Alert]:
        if case.is_new:  # every update names the same two
            known = not case.suspect.is_unspecified and case.suspect != case.target
            self._parties[case.slot] = case.suspect if known else None, case.target
        (offender, stolen), mac = self._parties[case.slot], to_mac(case.mac)
        reason = _REASONS[case.signs.bit_length() - 1]
        yield self.alert(
            case,
            f"{mac}{f' ({offender})' if offender else ''} claimed to be {stolen} {reason}:"
            f" {counted(case.count, 'suspect packet')} in {case.span}",
            offender=offender,
            offender_mac=mac,
            victim=stolen,
            subject=mac,
            evidence={"claims": case.count, "address": str(stolen)},
            filter=f"ether host {mac} and {'arp' if stolen.version == 4 else 'icmp6'}",
        )
