"""The compiled search is loaded wherever it can run, and nowhere else."""

import pytest
from numba.core.codegen import CPUCodegen

from cfsolve.search.cache import PORTABLE
from cfsolve.search.jit import entry_point


def is_loaded(*folders):
    def triple(x):
        return 3 * x

    kernel = entry_point(triple)
    kernel._cache.folders = folders
    assert kernel(2) == 6
    return bool(kernel.stats.cache_hits)


def zeroed(content):
    middle = len(content) // 2
    return content[:middle] + bytes(40) + content[middle + 40 :]


@pytest.mark.parametrize("damage", [lambda content: content[:40], lambda _: b"", zeroed])
def test_a_damaged_cache_is_compiled_again(damage, tmp_path):
    is_loaded(tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [is_loaded(tmp_path), is_loaded(tmp_path)] == [False, True]


@pytest.mark.parametrize(
    ("built_for", "serves"),
    [
        (("linux", "new", "+avx"), True),
        (("linux", *PORTABLE), True),
        (("linux", "newer", "+avx"), False),
        (("linux", "new", "+avx,+avx512f"), False),
        (("linux", "generic", "+avx512f"), False),
        (("darwin", *PORTABLE), False),
    ],
)
def test_only_a_build_for_this_cpu_or_for_any_is_loaded(built_for, serves, tmp_path, monkeypatch):
    monkeypatch.setattr(CPUCodegen, "magic_tuple", lambda _: built_for)
    is_loaded(tmp_path)
    monkeypatch.setattr(CPUCodegen, "magic_tuple", lambda _: ("linux", "new", "+avx"))
    assert is_loaded(tmp_path) == serves


def test_a_folder_that_cannot_be_written_is_passed_over(tmp_path):
    (tmp_path / "file").touch()
    closed, own = tmp_path / "file" / "install", tmp_path / "own"
    assert not is_loaded(closed)
    assert [is_loaded(closed, own), is_loaded(closed, own)] == [False, True]
