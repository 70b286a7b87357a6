"""Write files whole or not at all, and store models and state as plain, versioned data."""

import contextlib
import json
import os
import re
import secrets
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import platformdirs
from numpy.typing import NDArray

from netwarden.capture.magic import is_capture
from netwarden.errors import NetwardenError, UsageError

MOST_STORED_BYTES = 2 << 30
_STREAM = re.compile(r"/dev/(stdout|stderr|fd/\d+)")
_OWN_FILES = Path("/proc/self/fd")


class Stored(NamedTuple):
    version: int
    meta: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


def state_folder() -> Path:
    """Return where blocks and learned state are kept. It may not exist yet."""
    if chosen := os.environ.get("NETWARDEN_STATE"):
        return Path(chosen)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        return Path("/var/lib/netwarden")
    return platformdirs.user_state_path("netwarden")


def learned_file(plugin: str, interfaces: Iterable[str], ending: str = "") -> Path:
    """Return where a plugin keeps what it has learned of these interfaces, apart from others."""
    links = re.sub(r"[^\w.+-]", "_", "+".join(sorted(interfaces)))[:100]
    return state_folder() / f"{plugin}-{links}{ending}.npz"


def refuse_overwriting(output: Path | None, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Raise a `UsageError` if `output` is an input under whatever name, or is any capture."""
    if output is not None and output.is_file():
        for source in inputs:
            path = Path("/dev/stdin" if source == "-" else source)
            files = path.rglob("*") if path.is_dir() else [path]
            if any(file.exists() and output.samefile(file) for file in files):
                raise UsageError(f"{output} is also an input; choose another name for the output")
        if is_capture(output):  # as after `--report *.pcap`, where the output's name was forgotten
            raise UsageError(f"{output} is a capture; choose another name for the output")


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once the block has ended well."""
    refuse_stored(path)
    with _writing(path) as file:
        yield file


def refuse_stored(path: Path) -> None:
    """Only `save` may change what it has stored: a model that a setting names is an input too."""
    with contextlib.suppress(OSError, ValueError, RuntimeError, zipfile.BadZipFile):
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                if "netwarden.npy" in archive.namelist():
                    raise UsageError(f"{path} is a model or stored state; choose another name")


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[BinaryIO]:
    try:
        # A pipe, a device and the file behind `>>` must not be replaced.
        is_stream = _STREAM.fullmatch(str(path)) or (path.exists() and not path.is_file())
        with path.open("ab") if is_stream else _replacing(Path(os.path.realpath(path))) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NetwardenError(f"cannot write {path}: {error.strerror}") from error


@contextlib.contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    unnamed = _open_unnamed(target.parent)
    try:
        with unnamed or draft.open("xb") as file:
            # The owner too, or root would take a service's state away from it.
            with contextlib.suppress(OSError, AttributeError):
                old = target.stat()
                os.fchmod(file.fileno(), old.st_mode & 0o777)
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:  # given any `src_dir_fd`, Python follows the link
                os.link(_OWN_FILES / str(file.fileno()), draft, src_dir_fd=file.fileno())
        draft.replace(target)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def _open_unnamed(folder: Path) -> BinaryIO | None:
    """Return a file of which a kill leaves nothing, where the system has such files."""
    with contextlib.suppress(OSError, AttributeError):
        if _OWN_FILES.is_dir():
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "wb")
    return None


def save(
    path: Path, kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """Store JSON and arrays as an `.npz` archive, marked with its kind and format version."""
    header = json.dumps({"kind": kind, "version": version, "meta": meta}).encode()
    with _writing(path) as file:
        netwarden = np.frombuffer(header, np.uint8)
        np.savez_compressed(file, allow_pickle=False, netwarden=netwarden, **arrays)


def save_state(
    path: Path, kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> None:
    """`save` into a folder that is made, for this user alone, if it is missing."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise NetwardenError(f"cannot make {path.parent}: {error.strerror}") from error
    save(path, kind, version, meta, arrays)


def load(path: Path, kind: str, newest: int) -> Stored:
    """Read what `save` stored, if it is of this kind and no newer than format version `newest`."""
    found, stored = load_any(path)
    if found != kind:
        raise NetwardenError(f"{path} holds a {found}, not a {kind}")
    if stored.version > newest:
        raise NetwardenError(f"{path} was written by a newer netwarden (format {stored.version})")
    return stored


def load_any(path: Path) -> tuple[str, Stored]:
    """Read what `save` stored, and return its kind with it."""
    try:
        if path.exists() and not path.is_file():  # a device has no end
            raise NetwardenError(f"{path} is not a file")
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if archive.zip and sum(m.file_size for m in archive.zip.infolist()) > MOST_STORED_BYTES:
                raise NetwardenError(f"{path} unpacks to more than {MOST_STORED_BYTES >> 30} GiB")
            arrays = dict(archive)
        header = json.loads(arrays.pop("netwarden").tobytes())
        return str(header["kind"]), Stored(int(header["version"]), dict(header["meta"]), arrays)
    except NetwardenError:
        raise
    except OSError as error:
        raise NetwardenError(f"cannot read {path}: {error.strerror or error}") from error
    except MemoryError as error:  # a damaged header, too, may ask for any size
        raise NetwardenError(f"{path} needs more memory than is free, or is damaged") from error
    except Exception as error:  # the decompressors and numpy's header parser have many kinds
        raise NetwardenError(f"{path} is damaged, or was not written by netwarden") from error
