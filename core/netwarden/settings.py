"""Settings: their base class, and reading them from TOML and `section.key=value`."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_origin

import msgspec

from netwarden.errors import UsageError
from netwarden.text import read_text

_MOST_BYTES = 16 << 20
_ENDLESS_NAME = re.compile(r"""(?:\.[ \t]*+[\w"'-]++[ \t]*+){100}""")  # tomllib would take minutes

Count = Annotated[int, msgspec.Meta(ge=1, le=1 << 30)]
Seconds = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A section of the settings. Give every field a default; a field may be a section itself."""


Section = TypeVar("Section", bound=Settings)


def read_settings(file: Path | None = None, assignments: Iterable[str] = ()) -> dict[str, Any]:
    """Return the file's tables, with assignments such as `flows.capacity=1000` laid over them."""
    found = _read_file(file) if file else {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or "." not in name:
            raise UsageError(f"--set takes section.key=value, not {assignment!r}")
        found = overlay(found, {name.strip(): _typed(value.strip())})
    return found


def _read_file(file: Path) -> dict[str, Any]:
    text = read_text(file, _MOST_BYTES)
    if _ENDLESS_NAME.search(text):
        raise UsageError(f"{file} has a name of more than 100 parts")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML: {error}") from error


def _typed(text: str) -> Any:
    """Read a TOML value. What is none, such as a path or an address, is a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested settings. A key of `changes` may be a dotted path, such as `flows.capacity`."""
    merged = dict(base)
    for name, value in changes.items():
        top, *path = name.split(".")
        for step in reversed(path):
            value = {step: value}
        merged[top] = _merge(merged.get(top), value)
    return merged


def extend_list(settings: Mapping[str, Any], name: str, more: Iterable[object]) -> dict[str, Any]:
    """Add to a setting that is a list of strings, named as `section.key`."""
    added = [item for each in more for item in _as_list(str(each))]
    section, key = name.split(".")
    present = settings.get(section, {})
    if not added or not isinstance(present, Mapping):
        return dict(settings)
    return overlay(settings, {name: [*_as_list(present.get(key, [])), *added]})


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, list | tuple) else [value]


def _merge(old: Any, new: Any) -> Any:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return {**old, **{key: _merge(old.get(key), value) for key, value in new.items()}}
    return new


def parse_section(name: str, given: Any, section: type[Section]) -> Section:
    """Check what the user gave for a section, and fill in the defaults."""
    if isinstance(given, section):
        return given
    if not isinstance(given, Mapping):
        raise UsageError(f"{name} is a section of settings, not a value")
    fields = {field.name: field.type for field in msgspec.structs.fields(section)} if given else {}
    values = {}
    for key, value in given.items():
        if key not in fields:
            known = [f"{name}.{field}" for field, _ in defaults(section())]
            raise UsageError(f"no setting {name}.{key}{suggestion(f'{name}.{key}', known)}")
        values[key] = _parse_value(f"{name}.{key}", value, fields[key])
    try:
        return section(**values)
    except ValueError as error:  # from the section's own __post_init__
        raise UsageError(f"settings of {name}: {error}") from error


def _parse_value(name: str, value: Any, kind: Any) -> Any:
    if isinstance(kind, type) and issubclass(kind, Settings):
        return parse_section(name, value, kind)
    if isinstance(value, Path):
        value = str(value)
    if get_origin(kind) in (list, tuple):
        value = _as_list(value)
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"setting {name} cannot be {value!r}: {error}") from error


def defaults(section: Settings) -> Iterator[tuple[str, Any]]:
    """Yield the dotted name and the value of each setting in a section."""
    for name, value in msgspec.structs.asdict(section).items():
        if isinstance(value, Settings):
            yield from ((f"{name}.{below}", found) for below, found in defaults(value))
        else:
            yield name, value


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """Return the end of an error message that offers the nearest of the known names."""
    choices = sorted(known)
    if near := difflib.get_close_matches(wrong, choices, n=1):
        return f"; did you mean {near[0]}?"
    return f"; there are: {', '.join(choices)}" if choices else ""
