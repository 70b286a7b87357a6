"""Compile functions with numba, and keep the result where the next run finds it.

numba's own cache goes stale when a callee or a constant in another file changes, mixes builds with
and without bounds checks, and fails where no usual folder is writable. This one does none of that.
It builds on numba's internals, which is why the project names one release series of numba.
"""

import contextlib
import functools
import hashlib
import logging
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching, codegen, compiler
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])
log = logging.getLogger(__name__)
# Each is told the module of a function that is not in the cache, and may put it there.
before_compiling: list[Callable[[str], None]] = []

_IMPORT = re.compile(rb"^from (\.*)([\w.]*) import (\w*)", re.MULTILINE)
_RECORDS = Path(__file__).with_name("records.py")  # plugins compile its constants in


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls: cached, and without the GIL.

    It allocates nothing, and so counts no references: it fills arrays that it is given, and
    returns only numbers.
    """
    options = {"nogil": True, "no_cfunc_wrapper": True, "_nrt": False}
    dispatcher = numba.njit(function, error_model="numpy", **options)
    if not numba.config.DISABLE_JIT:
        with contextlib.suppress(RuntimeError):  # no source file, or nowhere to write
            dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile a step that only compiled code calls. It allocates nothing, and LLVM inlines it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    step = numba.njit(function, error_model="numpy", _nrt=False, pipeline_class=_Linker, **options)
    return cast(Function, step)


class _Unfinished(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a caller, which optimises it and makes machine code."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Linker(compiler.Compiler):  # type: ignore[misc]
    """Leaves a step unfinished. Finishing each by itself as well takes a third of a first run."""

    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        name = object().__dir__  # any unique built-in can stand for the entry point
        result.target_context.insert_user_function(name, result.fndesc, [result.library])
        return result._replace(entry_point=name)


@functools.cache
def _imported_files(file: Path) -> list[Path]:
    """Return the files of its own package that `file` imports from."""
    package = next(
        (folder for folder in file.parents if not (folder.parent / "__init__.py").exists()), file
    )
    found = []
    for dots, module, name in _IMPORT.findall(file.read_bytes()):
        base = file.parents[len(dots) - 1] if dots else package.parent
        target = base.joinpath(*module.decode().split("."))
        if target.is_relative_to(package):
            found += [Path(f"{target}.py"), target / f"{name.decode()}.py"]
    return [path for path in found if path.is_file()]


@functools.cache
def _fingerprint(file: Path) -> str:
    files = [file, _RECORDS]
    for each in files:
        files.extend(path for path in _imported_files(each) if path not in files)
    return hashlib.sha256(
        b"".join(path.read_bytes() for path in files if path.exists())
    ).hexdigest()


@functools.cache
def _cache_folder() -> Path:
    """Return the first place to keep compiled code in that we can write to and that is ours."""
    user = os.getuid() if sys.platform != "win32" else 0
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("CACHE_DIRECTORY")
    usual = Path(chosen) if chosen else platformdirs.user_cache_path("netwarden")
    for folder in usual, Path(tempfile.gettempdir(), f"netwarden-{user}"):
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if folder.lstat().st_uid == user and os.access(folder, os.W_OK):
                return folder / ("checked" if numba.config.BOUNDSCHECK else "compiled")
    raise RuntimeError("no folder for compiled code")


@functools.cache
def _announce_compiling() -> None:
    log.info("Compiling for this machine, for up to half a minute. Later runs reuse the result.")


class _Locator(caching.UserWideCacheLocator):  # type: ignore[misc]
    def get_cache_path(self) -> str:
        file = Path(self._py_file)
        place = hashlib.sha256(f"{file}{numba.__version__}".encode()).hexdigest()[:8]
        return str(_cache_folder() / f"{file.parent.name}-{place}")

    def get_source_stamp(self) -> str:
        return _fingerprint(Path(self._py_file))


class _Implementation(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Implementation

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import its whole compiler, a fifth of a second that loading needs not.
        rtsys.initialize(context)
        found = self._load_overload(signature, context)
        if found is None:
            _announce_compiling()
            for prepare in before_compiling:
                prepare(self._py_func.__module__)
                found = self._load_overload(signature, context)
        return found

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the next run time, no more
            super().save_overload(signature, result)
