import pytest
from numba.core import caching

from studyspec.compiling import announced, cached, entry


def test_a_kernel_runs_where_no_cache_can_be_written_and_its_one_compilation_is_announced(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    messages = []

    @entry
    def doubled(number):
        return 2 * number

    for _ in range(2):
        with announced(doubled, "the doubling", lambda message, done: messages.append((message, done))):
            assert doubled(21) == 42
    assert [(message[:22], done) for message, done in messages] == [("Compiling the doubling", None)]


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_an_empty_cache_file_only_means_compiling_again(monkeypatch, tmp_path, damaged):
    monkeypatch.setattr(caching.config, "CACHE_DIR", str(tmp_path))

    def tripled(number):
        return 3 * number

    assert cached(tripled)(1) == 3
    (file,) = tmp_path.rglob(damaged)
    file.write_bytes(b"")
    assert cached(tripled)(2) == 6 and file.stat().st_size


def test_a_full_disk_does_not_cost_the_answer(monkeypatch, tmp_path):
    def refuse(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(caching.IndexDataCacheFile, "save", refuse)
    assert cached(lambda number: 4 * number)(2) == 8
