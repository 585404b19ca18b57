"""Columns made without pandas are the ones that Arrow would make."""

import numpy as np
import pyarrow as pa
import pytest

from muemo_cli.tables.arrow import arrow_array, numpy_array


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["é", None, "", "曲"], None),
        ([1, None, 2.5], None),
        ([1, None, np.int32(3)], None),
        ([1, None, 3], pa.float64()),
        ([True, None, False] * 5, None),
        ([None, None], pa.string()),
        ([], pa.float64()),
        ([], None),
        (range(9), pa.int32()),
        ([[1], None], None),
        (np.arange(20.0)[::2], None),
        (np.arange(11) % 3 == 0, None),
        (np.arange(3, dtype=np.uint8), None),
        (np.array(["a", "b"]), pa.large_string()),
    ],
)
def test_a_column_is_what_arrow_makes(values, kind):
    for mask in (None, np.arange(len(values)) % 2 == 1):
        made = arrow_array(values, kind, mask=mask)
        made.validate(full=True)
        assert made.equals(pa.array(values, kind, mask=mask))


@pytest.mark.parametrize("kind", [pa.float64(), pa.float32(), pa.int64(), pa.uint8(), pa.bool_()])
def test_numbers_come_back_from_slices_and_chunks(kind):
    whole = pa.array([0, 1, 1] * 4).cast(kind)
    assert numpy_array(whole.slice(10)).tolist() == [1, 1]
    assert numpy_array(whole).dtype == whole.to_numpy(zero_copy_only=False).dtype
    gapped = pa.chunked_array([whole.slice(9), pa.nulls(1, kind)])
    np.testing.assert_array_equal(numpy_array(gapped), [0, 1, 1, np.nan])
    np.testing.assert_array_equal(numpy_array(gapped.combine_chunks().slice(2)), [1, np.nan])
    assert numpy_array(pa.chunked_array([], kind)).tolist() == []
