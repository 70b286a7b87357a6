import errno
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from netwarden import NetwardenError, UsageError, storage
from netwarden.testing import Traffic


def test_what_is_saved_comes_back(tmp_path):
    storage.save(tmp_path / "m", "model", 1, {"a": [1]}, {"weights": np.arange(3)})
    version, meta, arrays = storage.load(tmp_path / "m", "model", 2)
    assert (version, meta, arrays["weights"].tolist()) == (1, {"a": [1]}, [0, 1, 2])


@pytest.mark.parametrize(
    ("kind", "newest", "message"), [("tree", 2, "not a tree"), ("model", 1, "newer")]
)
def test_another_kind_or_a_newer_format_is_refused(tmp_path, kind, newest, message):
    storage.save(tmp_path / "m", "model", 2, {}, {})
    with pytest.raises(NetwardenError, match=message):
        storage.load(tmp_path / "m", kind, newest)


def test_damage_and_pickles_are_refused(tmp_path):
    storage.save(tmp_path / "m", "model", 1, {}, {})
    (tmp_path / "cut").write_bytes((tmp_path / "m").read_bytes()[:-30])
    np.savez(tmp_path / "pickled.npz", netwarden=np.array([{}], object))
    header = np.frombuffer(b'{"kind": "model", "version": 1e999, "meta": {}}', np.uint8)
    np.savez(tmp_path / "endless.npz", netwarden=header)
    with zipfile.ZipFile(tmp_path / "unclosed", "w") as archive:
        archive.writestr("netwarden.npy", b"\x93NUMPY\1\0\4\0{'a'")
    for name in "cut", "pickled.npz", "endless.npz", "unclosed":
        with pytest.raises(NetwardenError, match="damaged"):
            storage.load(tmp_path / name, "model", 1)


def test_lack_of_memory_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "m", "w") as archive, archive.open("a.npy", "w") as member:
        header = {"descr": "u1", "fortran_order": False, "shape": (1 << 60,)}
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(NetwardenError, match="more memory than is free"):
        storage.load(tmp_path / "m", "model", 1)


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    storage.save(tmp_path / "m", "model", 1, {}, {"zeros": np.zeros(1000)})
    monkeypatch.setattr(storage, "MOST_STORED_BYTES", 8000)
    with pytest.raises(NetwardenError, match="unpacks to more than"):
        storage.load(tmp_path / "m", "model", 1)


def test_a_device_is_refused_unread():
    with pytest.raises(NetwardenError, match="not a file"):
        storage.load(Path(os.devnull), "model", 1)


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path):
    def fill_the_disk():
        with storage.atomic_write(tmp_path / "a") as file:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a").write_text("old")
    with pytest.raises(NetwardenError, match="No space left"):
        fill_the_disk()
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.skipif(sys.platform != "linux", reason="needs files without a name")
def test_a_kill_leaves_the_old_file_and_nothing_else(tmp_path):
    code = f"""if True:
        import os, pathlib, netwarden.storage
        with netwarden.storage.atomic_write(pathlib.Path("a")) as file:
            file.write(bytes(1 << 20))
            os.kill(os.getpid(), {signal.SIGKILL:d})"""
    (tmp_path / "a").write_text("old")
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGKILL
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.root
@pytest.mark.parametrize("unnamed", [True, False])
def test_a_replaced_file_keeps_its_owner_and_mode(tmp_path, monkeypatch, unnamed):
    if not unnamed:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    path = tmp_path / ("a" * 255)
    path.touch(0o640)
    os.chown(path, 1234, 5678)
    with storage.atomic_write(path) as file:
        file.write(b"new")
    found = path.stat()
    assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (1234, 5678, 0o640)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]


def test_a_log_that_the_shell_appends_to_is_not_replaced(tmp_path):
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"old ")
        with storage.atomic_write(Path(f"/dev/fd/{log.fileno()}")) as file:
            file.write(b"new")
    assert (tmp_path / "log").read_bytes() == b"old new"


def test_only_a_model_replaces_a_model(tmp_path):
    for version in 1, 2:
        storage.save(tmp_path / "m", "model", version, {}, {})
    with pytest.raises(UsageError, match="is a model"), storage.atomic_write(tmp_path / "m"):
        pass
    assert storage.load(tmp_path / "m", "model", 2).version == 2


def test_an_input_is_known_under_another_name_and_in_its_folder(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a").write_text("")
    (tmp_path / "link").symlink_to(tmp_path / "in" / "a")
    for source in tmp_path / "in", tmp_path / "in" / "a":
        with pytest.raises(UsageError, match="also an input"):
            storage.refuse_overwriting(tmp_path / "link", [source])


def test_no_output_replaces_a_capture_even_if_it_is_no_input(break_in, tmp_path):
    (tmp_path / "events.json").write_text("{}")
    storage.refuse_overwriting(tmp_path / "events.json", [])
    with pytest.raises(UsageError, match="is a capture"):
        storage.refuse_overwriting(break_in, [])


def test_a_capture_is_protected_whatever_its_name_claims(tmp_path):
    with pytest.raises(UsageError, match="is a capture"):
        storage.refuse_overwriting(Traffic().write(tmp_path / "plain.pcap.gz"), [])
