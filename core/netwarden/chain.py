"""Find the plugins, and call them one by one so that none can take the others down."""

import contextlib
import importlib.util
import inspect
import logging
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple, Self

import pluggy

from netwarden import hookspecs
from netwarden.errors import NetwardenError, UsageError
from netwarden.settings import Settings, parse_section, suggestion
from netwarden.summary import Plugin

log = logging.getLogger(__name__)

MOST_FAILURES = 5  # then a plugin is switched off


class _Installed(NamedTuple):
    """An entry point. Their own class changes once a library imports `importlib_metadata`."""

    origin: str
    load: Callable[[], object]


class Chain:
    """The installed plugins and the `extra` ones, each with its section of the `settings`."""

    def __init__(
        self,
        settings: Mapping[str, Any] | None = None,
        disable: Iterable[str] = (),
        extra: Mapping[str, object] | None = None,
    ) -> None:
        self.plugins: dict[str, Plugin] = {}
        self._manager = pluggy.PluginManager("netwarden")
        self._manager.add_hookspecs(hookspecs)
        self._ordered: dict[str, list[pluggy.HookImpl]] = {}
        points = metadata.entry_points(group="netwarden")
        sources = {point.name: _Installed(point.value, point.load) for point in points}
        found: dict[str, object] = {**sources, **(extra or {})}
        off = {name if name in found else name.replace("-", "_") for name in disable}
        for name in off - found.keys():
            raise UsageError(f"no plugin {name}{suggestion(name, found)}")
        for name, source in sorted(found.items()):
            self.plugins[name] = Plugin(name, _origin(source), "disabled" if name in off else "on")
            if name not in off:
                self._load(self.plugins[name], source)
        for plugin, section in self.call("settings"):
            given = (settings or {}).get(plugin.name, {})
            plugin.settings = parse_section(plugin.name, given, section)
        for plugin in self.plugins.values():
            if plugin.state == "on" and "settings" not in plugin.hooks:
                parse_section(plugin.name, (settings or {}).get(plugin.name, {}), Settings)

    def _load(self, plugin: Plugin, source: object) -> None:
        with self._guarded(plugin, "loading"):
            if isinstance(source, _Installed):
                source = source.load()
            elif isinstance(source, Path):
                source = _import_file(source)
            instance = source() if inspect.isclass(source) else source
            self._manager.register(instance, plugin.name)
            callers = self._manager.get_hookcallers(instance) or []
            plugin.hooks = [caller.name for caller in callers]
            for caller in callers:
                if not caller.has_spec():
                    known = [name for name, hook in vars(self._manager.hook).items() if hook.spec]
                    raise TypeError(f"no hook {caller.name}{suggestion(caller.name, known)}")

    def only(self, *hooks: str) -> Self:
        """Call no other hooks than these from now on."""
        self._ordered = {name: [] for name in vars(self._manager.hook) if name not in hooks}
        return self

    def implements(self, hook: str) -> bool:
        return any(hook in each.hooks and each.state == "on" for each in self.plugins.values())

    def call(self, hook: str, **arguments: Any) -> Iterator[tuple[Plugin, Any]]:
        """Call each implementation as the result is asked for, and yield what is not None."""
        for plugin, implementation in self._implementations(hook):
            result = None
            with self._guarded(plugin, hook):
                result = _invoke(implementation, plugin, arguments)
            if result is not None:
                yield plugin, result

    def tell(self, hook: str, **arguments: Any) -> None:
        """Call every implementation of a hook that returns nothing."""
        for _ in self.call(hook, **arguments):
            pass

    def first(self, hook: str, **arguments: Any) -> Any:
        """Return the first result that is not None, or None."""
        return next((result for _, result in self.call(hook, **arguments)), None)

    def drain(self, hook: str, kinds: Any, **arguments: Any) -> Iterator[tuple[Plugin, list[Any]]]:
        """Yield what each implementation yields before any failure. It may yield only `kinds`."""
        for plugin, implementation in self._implementations(hook):
            items = []
            with self._guarded(plugin, hook):
                for item in _invoke(implementation, plugin, arguments) or ():
                    if not isinstance(item, kinds):
                        raise TypeError(f"{hook} cannot yield a {type(item).__name__}")
                    if check := getattr(item, "check", None):
                        check()
                    items.append(item)
            if items:
                yield plugin, items

    def _implementations(self, hook: str) -> Iterator[tuple[Plugin, pluggy.HookImpl]]:
        if hook not in self._ordered:
            self._ordered[hook] = sorted(
                getattr(self._manager.hook, hook).get_hookimpls(),
                key=lambda each: (each.trylast - each.tryfirst, each.plugin_name),
            )
        for implementation in self._ordered[hook]:
            plugin = self.plugins[implementation.plugin_name]
            if plugin.state == "on" or (hook == "finish" and plugin.state == "switched off"):
                yield plugin, implementation

    @contextlib.contextmanager
    def _guarded(self, plugin: Plugin, hook: str) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        except (Exception, SystemExit) as error:
            if isinstance(error, NetwardenError) and hook in ("start", "read_rules", "export"):
                raise  # the user's input is at fault, not the plugin
            _record_failure(plugin, hook, error)
        finally:
            plugin.seconds += time.perf_counter() - began


def _invoke(implementation: pluggy.HookImpl, plugin: Plugin, arguments: dict[str, Any]) -> Any:
    offered = {"settings": plugin.settings, **arguments}
    return implementation.function(*[offered[name] for name in implementation.argnames])


def _record_failure(plugin: Plugin, hook: str, error: BaseException) -> None:
    plugin.failures += 1
    if plugin.failures == 1:
        plugin.error = str(error)
        if isinstance(error, SyntaxError):
            plugin.error = f"SyntaxError: {error}"
        elif not isinstance(error, NetwardenError):
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{Path(frame.filename).name}, line {frame.lineno}"
            plugin.error = f"{type(error).__name__}: {error} ({place})"
        log.error("plugin %s failed in %s: %s", plugin.name, hook, plugin.error)
        log.debug("in full:", exc_info=error)
    if hook in ("loading", "settings", "start"):
        plugin.state = "broken"
    elif plugin.failures >= MOST_FAILURES and plugin.state == "on":
        plugin.state = "switched off"
        log.error("a plugin keeps failing and is switched off: %s", plugin.name)


def _origin(source: object) -> str:
    if isinstance(source, _Installed):
        return source.origin
    return str(source) if isinstance(source, Path) else "registered"


def _import_file(path: Path) -> object:
    """Run a file as a module. Its plugin is the module, or the one class in it that has hooks."""
    spec = importlib.util.spec_from_file_location(f"netwarden_file_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise NetwardenError(f"{path} is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    classes = [each for each in vars(module).values() if inspect.isclass(each)]
    for candidate in module, *(each for each in classes if each.__module__ == spec.name):
        if any(hasattr(member, "netwarden_impl") for member in vars(candidate).values()):
            return candidate
    raise NetwardenError(f"{path} has no function marked @hookimpl")
