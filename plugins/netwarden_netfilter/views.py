"""Write the reports of the `rules` commands, for people or as JSON."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from netwarden.text import counted, printable
from netwarden_netfilter.analysis.explanation import Explanation
from netwarden_netfilter.analysis.finding import Finding
from netwarden_netfilter.firewall import shortened
from netwarden_netfilter.workbench import CheckReport, Decision, DiffReport

Report = Explanation | CheckReport | DiffReport


def show(report: Report, as_json: bool) -> None:
    if as_json:
        print(json.dumps(_plain(report), indent=2))
        return
    match report:
        case Explanation():
            lines = list(_explanation(report))
        case CheckReport():
            lines = list(_findings(report))
        case DiffReport():
            lines = list(_differences(report))
    if report.assumptions:
        lines += "", "Assumed:", *(f"- {sentence}" for sentence in report.assumptions)
    text = "".join(f"{printable(line).rstrip()}\n" for line in lines)
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))


def _plain(value: Any) -> Any:
    if isinstance(value, Finding):
        return {
            "kind": value.kind,
            "file": str(value.place.path),
            "line": value.place.line,
            "message": value.message,
            "rule": shortened(value.text) or None,
            "because_of": [place.line for place in value.causes],
        }
    if hasattr(value, "_asdict"):
        return {name: _plain(each) for name, each in value._asdict().items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return str(value) if isinstance(value, Path) else value


def _explanation(report: Explanation) -> Iterator[str]:
    yield report.packet
    several = len({step.file for step in report.steps if step.file}) > 1
    for chain, depth, file, line, rule, effect, depends_on in report.steps:
        if depth == 0:
            yield from ("", f"{effect}: {chain}")
            continue
        place = f"{Path(file).name}:{line}" if several and file else line or ""
        doubt = f", depending on {depends_on}" if depends_on else ""
        yield f"{place:>7}{'  ' * depth}{f'{rule}  => ' if rule else ''}{effect}{doubt}"
    by = f"line {report.line}: {report.rule}" if report.line else "policy; no rule decides"
    yield ""
    if report.verdict == "depends":
        yield f"Verdict: depends ({' or '.join(report.possible)}) on {report.depends_on}"
        yield from [f"See {by}"] * bool(report.line)
    else:
        yield f"Verdict: {report.verdict}, by {by}"


def _findings(report: CheckReport) -> Iterator[str]:
    for kind, place, message, text, _ in report.findings:
        yield f"{place.path}:{place.line}: {kind}: {message}"
        yield from [f"    {shortened(text)}"] * bool(text)
    kinds = Counter(finding.kind for finding in report.findings)
    tally = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    yield from [""] * bool(kinds)
    yield f"{counted(report.rules, 'rule')}: {tally or 'nothing found'}."


def _differences(report: DiffReport) -> Iterator[str]:
    for old, new, flows, packets, options in report.changes:
        change = f"{_verdict(old)} -> {_verdict(new)}"
        yield f"{change}: {counted(flows, 'flow')}" if flows else change
        yield from (f"  old: {_cause(old)}", f"  new: {_cause(new)}")
        yield from (f"    {packet}  {options}" for packet in packets)
        if flows and flows > len(packets):
            yield f"    and {flows - len(packets):,} more (--all lists them)"
        yield ""
    if report.flows is not None:
        changed = sum(change.flows or 0 for change in report.changes)
        yield f"The verdict changes for {changed:,} of {counted(report.flows, 'flow')}."
    elif report.changes:
        more = "" if report.complete else " The search was cut short, so there may be more."
        yield f"{counted(len(report.changes), 'kind')} of packet would fare differently.{more}"
    elif report.complete:
        yield "No packet's verdict changes."
    else:
        yield "No change was found, but the search was cut short."


def _verdict(decision: Decision) -> str:
    return f"depends ({' or '.join(decision.possible)})" if decision.possible else decision.verdict


def _cause(decision: Decision) -> str:
    return f"line {decision.line}: {decision.rule}" if decision.line else "the policy"
