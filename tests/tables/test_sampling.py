import numpy as np
import polars as pl

from mergen_sandbox.tables.sampling import take_sample


def test_a_wide_table_keeps_its_rare_levels_and_its_dirt_in_few_rows():
    cells = np.random.default_rng(1).integers(0, 3, (9000, 300)).astype(str).astype(object)
    cells[4321, 17], cells[8765, 250] = "1x", "007"
    cells[:, 40] = "0"
    cells[5001, 40] = "1"
    frame = pl.DataFrame({str(index): column.tolist() for index, column in enumerate(cells.T)})
    rows = (sample := take_sample(frame.iter_slices(1000))).rows
    assert (sample.count, len(rows) < 700) == (9000, True)
    assert {"1x"} < {row[17] for row in rows}
    assert {"007"} < {row[250] for row in rows}
    assert {row[40] for row in rows} == {"0", "1"}
