"""The cache that kernels load from."""

import importlib
import sys

import pytest

from psddlogic import jit

SOURCES = {
    "outer": "from inner import inner\nfrom psddlogic.jit import kernel\n@kernel\ndef outer(x):\n    return inner(x)",
    "inner": "from constants import OFFSET\nfrom psddlogic.jit import subroutine\n"
    "@subroutine\ndef inner(x):\n    return {factor} * x + OFFSET",
    "constants": "OFFSET = {offset}",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Calls a kernel as a new process would, and returns its result and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr("numba.config.DEBUG_CACHE", 1)

    def run(factor=2, offset=0):
        for name, source in SOURCES.items():
            path, text = tmp_path / f"{name}.py", source.format(factor=factor, offset=offset)
            if not path.exists() or path.read_text() != text:  # Older Numbas take a new time for a change.
                path.write_text(text)
        monkeypatch.setattr(jit, "_file_hashes", {})
        importlib.invalidate_caches()
        result = importlib.import_module("outer").outer(1)
        for name in SOURCES:
            del sys.modules[name]
        return result, "data loaded" in capsys.readouterr().out

    return run


def test_the_cache_notices_subroutines_and_constants_in_other_files(run):
    assert [run(), run()] == [(2, False), (2, True)]
    assert [run(factor=3), run(factor=3, offset=10)] == [(3, False), (13, False)]


@pytest.mark.parametrize("kept", [0, 40])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_filled_again(run, tmp_path, pattern, kept):
    run()
    path = next(tmp_path.rglob(pattern))
    path.write_bytes(path.read_bytes()[:kept])
    assert [run(), run(), run()] == [(2, False), (2, False), (2, True)]


@pytest.mark.parametrize("failing", ["os.makedirs", "os.replace"], ids=["no writable folder", "a full disk"])
def test_kernels_run_where_nothing_can_be_cached(run, monkeypatch, failing):
    def fail(*args, **kwargs):
        raise OSError

    monkeypatch.setattr(failing, fail)
    assert [run(), run()] == [(2, False), (2, False)]
