from numba.core import caching

from studyspec.compiling import announced, entry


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
