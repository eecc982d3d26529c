import errno
import os

import pytest

from cfsolve import CfsolveError
from cfsolve.files import replacing, write_file


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_file(tmp_path / "out.txt", "old ≥")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CfsolveError, match="out.txt: No space left"):
        write_file(tmp_path / "out.txt", "new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == ["old ≥".encode()]


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "out.txt") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_private_file_stays_private(tmp_path):
    path = tmp_path / "out.txt"
    path.touch(0o600)
    write_file(path, "new")
    assert path.stat().st_mode & 0o777 == 0o600
