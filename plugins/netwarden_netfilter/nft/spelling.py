"""Write out the statements and expressions of `nft -j`, much as nft would."""

from typing import Any

_JOINED = {"concat": " . ", "range": "-", "&": " & ", "|": " | ", "^": " ^ "}
# Only their values are written.
_SILENT = ("key", "target", "data", "mangle", "expr", "name", "field")


def spell(value: Any) -> str:
    match value:
        case str() | int():
            return str(value)
        case {"match": {"op": op, "left": left, "right": right}}:
            return " ".join(map(spell, (left, right) if op in ("==", "in") else (left, op, right)))
        case {"payload": {"protocol": protocol, "field": name}}:
            return f"{protocol} {name}"
        case {"prefix": {"addr": address, "len": length}}:
            return f"{spell(address)}/{spell(length)}"
        case {"vmap": {"key": key, "data": data}}:
            return f"{spell(key)} vmap {spell(data)}"
        case {"set": list(elements)}:
            return f"{{ {', '.join(map(_element, elements))} }}"
        case {"elem": {"val": inner}}:
            return spell(inner)
        case {"counter": _}:
            return "counter"
        case dict():
            return " ".join(_entry(name, inner) for name, inner in value.items())
        case list():
            return ",".join(map(spell, value))
    return str(value)


def _element(element: Any) -> str:
    return " : ".join(map(spell, element)) if isinstance(element, list) else spell(element)


def _entry(name: str, value: Any) -> str:
    if name in _JOINED and isinstance(value, list):
        return _JOINED[name].join(map(spell, value))
    if name in _SILENT:
        return spell(value)
    return name if value in (None, {}) else f"{name} {spell(value)}"
