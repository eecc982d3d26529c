"""A damaged cache of the compiled search is written again."""

import numba
import pytest

from cfsolve.search.jit import entry_point


def kernel():
    def triple(x):
        return 3 * x

    return entry_point(triple)


def zeroed(content):
    middle = len(content) // 2
    return content[:middle] + bytes(40) + content[middle + 40 :]


@pytest.mark.parametrize("damage", [lambda content: content[:40], lambda _: b"", zeroed])
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_compiled_again(damage, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert kernel()(2) == 6
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    for hits in 0, 1:
        fresh = kernel()
        assert (fresh(2), len(fresh.stats.cache_hits)) == (6, hits)
