import polars as pl
import pytest

from mergen_sandbox.tables import parts
from mergen_sandbox.tables.parts import KeptParts, read_ahead


def test_parts_keep_their_order_and_an_error_comes_after_those_before_it():
    def damaged():
        yield from range(3)
        raise ValueError("damaged")

    seen = []
    with pytest.raises(ValueError, match="damaged"):
        seen.extend(read_ahead(damaged()))
    assert seen == [0, 1, 2]


@pytest.mark.parametrize(("alike", "count"), [(1, 10), (100, None)])
def test_files_share_the_room_for_parts_and_keep_all_or_none(monkeypatch, alike, count):
    monkeypatch.setattr(parts, "_MOST_KEPT_BYTES", 1_000_000)
    kept = KeptParts(alike)
    assert len(list(kept.keeping(pl.DataFrame({"0": ["text"] * 1000}).iter_slices(100)))) == 10
    assert (kept.parts and len(kept.parts)) == count
