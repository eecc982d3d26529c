"""Labels reach a model in its own spelling, or else in the file's."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier

from cfsolve import DataError
from cfsolve.models import Model
from cfsolve.models.expected import Expected, rows_for
from cfsolve.tables.files import read_table

CODES = np.arange(60) % 3


def table_of(labels):
    return pd.DataFrame({"x": np.arange(60) % 7, "job": [labels[k % len(labels)] for k in CODES]})


def saved(table, path):
    table.to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    ("fitted", "written"),
    [
        ([" Private", "State ", "Self"], None),
        ([" Private", " State", " Self"], ["Private", "State", "Self"]),
        (["Private", "State", "Self"], [" Private", "STATE ", "self"]),
        (["a", " a", "A"], None),
        (["a", "A"], None),
        ([" yes", " no"], ["yes", "no"]),
        (["Sa\u0303o", "e\u0301", "x"], ["São", "é", "x"]),
        (["1", "1.0", "01"], None),
        (["1.0", "2.0", "3.0"], [1, 2, 3]),
        (["01", "02", "10"], [1, 2, 10]),
        ([1, 2, 3], [1.0, 2.0, 3.0]),
        ([True, False], None),
        (["True", "False"], None),
        (["", "NA", "x"], None),
        (["nan", "1.0", "2.0"], [None, 1.0, 2.0]),
    ],
)
def test_catboost_gets_the_labels_that_it_was_fitted_on(fitted, written, tmp_path):
    table = table_of(fitted)
    estimator = CatBoostClassifier(8, depth=2, verbose=0, allow_writing_files=False, thread_count=1)
    estimator.fit(table, (CODES == 1) | ((CODES == 2) & (table.x > 3)), cat_features=["job"])
    path = saved(table_of(written or fitted), tmp_path / "t.csv")
    data = read_table(path, Expected(estimator))
    assert data["job"].tolist() == table["job"].tolist()
    for like in data, table:
        schema = Model(estimator, like).schema
        (rows,) = rows_for(estimator, schema, path, like)
        assert rows["job"].tolist() == table["job"].tolist()


@pytest.mark.parametrize(
    "labels",
    [[" a", "a", "a "], ["e\u0301", "é", "NA"], ["01", "1", "2"], ["$5", "(1)", "2"]]
    + [["1", "2-", "2"]],
)
def test_a_function_gets_the_files_text(labels, tmp_path):
    path = saved(table_of(labels), tmp_path / "t.csv")
    data = read_table(path, Expected(len))
    (rows,) = rows_for(len, Model(len, data).schema, path, data)
    assert data["job"].tolist() == rows["job"].tolist() == table_of(labels)["job"].tolist()


def test_a_functions_rows_are_not_respelled_as_the_data(tmp_path):
    data = table_of(["Private", "State"])
    path = saved(table_of([" Private", "state", "None"]), tmp_path / "t.csv")
    (rows,) = rows_for(len, Model(len, data).schema, path, data)
    assert rows["job"][:3].tolist() == [" Private", "state", "None"]


def test_spaces_that_may_be_layout_are_refused(tmp_path):
    (tmp_path / "t.csv").write_text("x, job\n1, Private\n")
    with pytest.raises(DataError, match="' Private', and the model does not tell"):
        read_table(tmp_path / "t.csv", Expected(len))


def test_spaces_are_kept_beside_quoted_cells(tmp_path):
    (tmp_path / "t.csv").write_text('a,b,c,d\n x,  "p, ""q""\n r",  y," z"\n')
    table = read_table(tmp_path / "t.csv", Expected(len))
    assert table.iloc[0].tolist() == [" x", 'p, "q"\n r', "  y", " z"]
