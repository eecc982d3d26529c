"""Frames that are built from blocks."""

import numpy as np
import pandas as pd

from cfsolve.tables.column import Column
from cfsolve.tables.schema import Schema


def test_a_table_of_every_kind_of_column_comes_back_as_it_was():
    table = pd.DataFrame(
        {
            "whole": [1, 2, 3],
            "text": ["a", None, "b"],
            "real": [0.5, np.nan, 2],
            "boxed": pd.Series(["a", None, "b"], dtype=object),
            "more": [7, 8, 9],
            "flag": [True, False, True],
            "nullable": pd.array([1, None, 3], "Int64"),
            "level": pd.Categorical(["x", None, "y"]),
            "day": pd.to_datetime(["2020-01-01", None, "2021-01-01"]),
            "moment": pd.to_datetime(["2020-01-01", "2020-06-01", None], utc=True),
        }
    )
    schema = Schema([Column.of(table[name]) for name in table])
    rows, _ = schema.encode(table)
    for some in (slice(None), slice(1), slice(0)):
        pd.testing.assert_frame_equal(schema.frame(rows[some]), table[some])
    frame = schema.frame(rows)
    frame.loc[0, ["whole", "real", "boxed"]] = [5, 5.0, "z"]  # and shares nothing with the next
    pd.testing.assert_frame_equal(schema.frame(rows), table)


def test_columns_of_strings_keep_their_own_labels_gaps_and_dtypes():
    table = pd.DataFrame(
        {
            "city": ["Oslo", None, "Łódź", ""],
            "nullable": pd.array(["Oslo", "x", None, "x"], "string"),
            "age": [1, 2, 3, 4],
            "blank": pd.array([None] * 4, "str"),
            "python": pd.array(["p", None, "q", "p"], "string[python]"),
            "job": ["cook", "Oslo", "cook", None],
            "also": pd.array(["q", "r", None, "r"], "string[python]"),
        }
    )
    schema = Schema([Column.of(table[name]) for name in table])
    for some in ([0, 1, 2, 3], [1], [3, 3, 0] * 4, []):
        given = table.iloc[some].reset_index(drop=True)
        pd.testing.assert_frame_equal(schema.frame(schema.encode(given)[0]), given)
    rows, _ = schema.encode(table)
    frame, texts = schema.frame(rows), ["city", "nullable", "python"]
    frame.loc[:, texts] = "z"  # which reaches neither the other columns nor the next frame
    pd.testing.assert_frame_equal(frame.drop(columns=texts), table.drop(columns=texts))
    pd.testing.assert_frame_equal(schema.frame(rows), table)
