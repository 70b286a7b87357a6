"""Read a rule file with whichever plugin knows its format."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from netwarden.chain import Chain
from netwarden.errors import NetwardenError
from netwarden.records import Records
from netwarden.rules.model import Lookup, Rules
from netwarden.text import read_text


def load_rules(path: str | os.PathLike[str], chain: Chain | None = None) -> Rules:
    """Read a firewall's rule set, a blocklist or a ClassBench file. The content tells which."""
    path, chain = Path(path), chain or Chain()
    text = read_text(path)
    if not text or text.isspace():  # as a failed download leaves it; it must not lift a blocklist
        raise NetwardenError(f"{path} is empty; if that is meant, put a comment in it")
    failures = {name: plugin.failures for name, plugin in chain.plugins.items()}
    rules: Rules | None = chain.first("read_rules", path=path, text=text)
    if rules is not None:
        return rules
    for name, plugin in chain.plugins.items():
        if plugin.failures > failures[name]:
            raise NetwardenError(f"cannot read {path}: plugin {name} failed: {plugin.error}")
    readers = [name for name, plugin in chain.plugins.items() if "read_rules" in plugin.hooks]
    raise NetwardenError(f"{path} holds no rules that a plugin reads (asked: {', '.join(readers)})")


def lookup_through(chain: Chain) -> Lookup:
    """Return the chain's `classify` hook as a plain function."""

    def lookup(
        rules: Rules, headers: Records, start: NDArray[np.int32] | None
    ) -> NDArray[np.int32]:
        found: NDArray[np.int32] | None = chain.first(
            "classify", rules=rules, headers=headers, start=start
        )
        if found is None:
            raise NetwardenError(f"no plugin classifies by {rules.path}: deepcut is off or failed")
        return found

    return lookup
