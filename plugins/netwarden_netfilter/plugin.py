"""Read iptables and nftables rule sets."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from netwarden import NetwardenError, hookimpl
from netwarden_netfilter.settings import NetfilterSettings

if TYPE_CHECKING:
    from pathlib import Path

    from netwarden import Rules
    from netwarden_netfilter.model import Ruleset

OPENING = 1 << 18  # characters in which a file has to show its format

# The first line that fits one of these tells the format. Compiled on use, to keep start-up short.
_SIGNS = r"""(?mx)^[ \t]*(?:
    (?P<json>[\[{]\s*(?:\{\s*)?"(?:nftables|metainfo)")
  | (?P<iptables>\*(?:filter|nat|mangle|raw|security)\b | \#\ Generated\ by\ ip6?tables
      | (?:-t\ \w+\ )?-[APN][ \t]+\S+(?:[ \t]+(?:[-!]|ACCEPT|DROP)|[ \t]*$))
  | (?P<nft>\#!\S*/nft\b | (?:flush\ ruleset|define[ \t]+\w+[ \t]*=|include[ \t]+"
      | (?:(?:add|create|delete|destroy|flush)[ \t]+)?table[ \t]+(?:\S+[ \t]+)?
        [^\s{;\#]+[ \t]*(?:[{;\#]|$)
      | (?:add|insert)[ \t]+(?:rule|chain|set)[ \t]))
  | (?P<script>(?:sudo\ )?(?:\S*/)?(?:ip6?tables|\$\{?IP6?T\w*\}?)[ \t]+(?:-[tw]\ \w*\ ?)*-[AIP]\ )
  | (?P<listing>Chain\ \S+\ \(policy\ )
)"""
# What a terminal's colours and Markdown's fences leave in a pasted dump
_PASTED = r"(?m)\x1b\[[0-9;]*[mK]|^```.*"


class Netfilter:
    @hookimpl
    def settings(self) -> type[NetfilterSettings]:
        return NetfilterSettings

    @hookimpl
    def read_rules(self, path: Path, text: str, settings: NetfilterSettings) -> Rules | None:
        if (ruleset := read_ruleset(path, text)) is None:
            return None
        from netwarden_netfilter.firewall import Firewall

        return Firewall(ruleset, settings)


def _unpasted(text: str) -> str:
    return re.sub(_PASTED, "", text) if "\x1b" in text or "`" in text else text


def read_ruleset(path: Path, text: str) -> Ruleset | None:
    """Return the rule set, or None if the text is in none of netfilter's formats."""
    refusal = None
    for sign in re.finditer(_SIGNS, _unpasted(text[:OPENING])):
        if sign.lastgroup == "iptables":
            from netwarden_netfilter.iptables.reader import read_iptables

            return read_iptables(path, _unpasted(text))
        if sign.lastgroup == "nft":
            from netwarden_netfilter.nft.script import read_script

            return read_script(path, _unpasted(text))
        if sign.lastgroup == "json":
            from netwarden_netfilter.nft.document import read_document

            return read_document(path, _unpasted(text))
        refusal = refusal or sign.lastgroup
    if refusal == "script":
        raise NetwardenError(f"{path} is a shell script, which is not run; use iptables-save")
    if refusal == "listing":
        raise NetwardenError(
            f"{path} is from iptables -L, which leaves things out; use iptables-save"
        )
    return None
