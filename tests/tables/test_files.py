import csv
import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from cfsolve import DataError
from cfsolve.models import Model
from cfsolve.models.expected import Expected
from cfsolve.tables.files import count_rows, read_rows, read_table

TABLE = pd.DataFrame(
    {
        "income": [1250, 41000, 1234567, 300, 52, 7000, 810, 9],
        "ratio": [1.234, 0.1 + 0.2, np.nan, 1234.5, 2.5, 3.5, 4.5, 5.5],
        "region": ["None", "NA", "São Paulo", "NA"] * 2,
        "code": ["01", "1", "02", "01"] * 2,
        "owner": [True, False] * 4,
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)


@pytest.fixture(scope="module")
def model():
    columns = make_column_transformer(
        (SimpleImputer(), ["income", "ratio"]), (OneHotEncoder(), ["region", "code", "owner"])
    )
    return make_pipeline(columns, DecisionTreeClassifier()).fit(TABLE, [0, 1] * 4)


@pytest.fixture
def file(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def saved_by(method, **options):
    buffer = io.BytesIO()
    method(buffer, **options)
    return buffer.getvalue()


def grouped(table):
    return table.assign(income=table["income"].map("{:,}".format))


GERMAN = grouped(TABLE).assign(income=lambda t: t["income"].str.replace(",", "."))
AS_PEOPLE_SAVE = {
    "clean.csv": CLEAN,
    "bom and crlf.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "windows.csv": CLEAN.encode("cp1252"),
    "unicode text.txt": TABLE.to_csv(index=False, sep="\t").encode("utf-16"),
    "dollars.csv": TABLE.assign(income=TABLE["income"].map("${:,}".format)).to_csv(index=False),
    "a column twice.csv": TABLE.iloc[:, [0, 0, 1, 2, 3, 4]].to_csv(index=False),
    "spaces before quotes.csv": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "tabs.tsv.gz": gzip.compress(TABLE.to_csv(index=False, sep="\t").encode()),
    "semicolons.csv": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "decimal commas.csv": GERMAN.to_csv(index=False, sep=";", decimal=","),
    "thousands.csv": grouped(TABLE).to_csv(index=False),
    "quoted.csv": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "title.csv": "Loans, spring\nMade by,me,on,a,Monday\n\n" + CLEAN,
    "blank rows.csv": HEADER + "\n  \n,,,,\n" + BODY + "\n,,,,\n",
    "spaces.csv": CLEAN.replace(",", " , "),
    "trailing commas.csv": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "other case.csv": CLEAN.upper(),
    "accents apart.csv": CLEAN.replace("ã", "a\u0303"),
    "index and order.csv": TABLE.iloc[:, ::-1].assign(note="x").to_csv(),
    "lines.jsonl": "\n".join(
        json.dumps(row).replace("NaN", "null") for row in TABLE.to_dict("records")
    ),
}


@pytest.mark.parametrize("name", AS_PEOPLE_SAVE)
def test_a_file_as_people_save_it_equals_the_clean_one(model, file, name):
    path = file(AS_PEOPLE_SAVE[name], name)
    inputs = Model(model, TABLE).schema.columns
    for table in read_table(path, Expected(model)), pd.concat(read_rows(path, TABLE, inputs, 4)):
        assert_frame_equal(table[TABLE.columns], TABLE, check_exact=True)


@pytest.mark.parametrize("name", ["title.csv", "decimal commas.csv", "index and order.csv"])
def test_the_header_is_found_without_a_model(file, name):
    table = read_table(file(AS_PEOPLE_SAVE[name].replace("me,on,a,Monday", "me")))
    assert_frame_equal(table[TABLE.columns], TABLE, check_exact=True)


def test_parquet_keeps_its_dtypes(model, file):
    pytest.importorskip("pyarrow")
    typed = TABLE.astype({"ratio": "float32", "region": "category", "income": "Int32"})
    path = file(saved_by(typed.rename(columns=str.title).to_parquet), "table.parquet")
    assert_frame_equal(read_table(path, Expected(model)), typed)
    assert_frame_equal(pd.concat(read_rows(path, typed, size=3)), typed)


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(model, tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Notes": ["a", "b"]}).to_excel(book, sheet_name="Cover")
        TABLE.to_excel(book, sheet_name="Loans", index=False, startrow=2)
    assert_frame_equal(read_table(tmp_path / "book.xlsx", Expected(model)), TABLE)


def test_floats_are_rounded_correctly(file):
    values = np.random.default_rng(0).lognormal(0, 8, 2000).tolist()
    assert read_table(file("x\n" + "\n".join(map(repr, values))))["x"].tolist() == values


def test_a_word_for_a_gap_is_a_gap_unless_the_model_knows_it(model, file):
    table = read_table(file(CLEAN + "5,n/a,null,01,True\n"), Expected(model))
    assert table.iloc[-1].isna().tolist() == [False, True, True, False, False]


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        (CLEAN + "about 5,1,NA,01,True\n", "t.csv", "Line 10, column 'income', holds 'about 5'"),
        (HEADER + "\n5%,1,NA,01,True", "t.csv", "Line 2, column 'income', holds '5%', a percent"),
        (CLEAN + "5,1,NA\n", "t.csv", "Line 10 has 3 cells, but the header has 5"),
        (CLEAN + "1,000,1,NA,01,True\n", "t.csv", "Line 10 has 6 cells.*quotes"),
        (CLEAN + '5,1,NA,01,"True\n', "t.csv", "quote at or above line 10"),
        ("income;ratio;region;code;owner\n1.250;2;NA;01;True", "t.csv", "'1.250', which may be"),
        (HEADER + '\n"1,250",2,NA,01,True', "t.csv", "'1,250', which may be"),
        (CLEAN.replace("income", "incme"), "t.csv", "'income'.*Did you mean 'incme'"),
        (TABLE.to_csv(index_label="income"), "t.csv", "2 columns named 'income'"),
        (HEADER, "t.csv", "no rows"),
        ("", "t.csv", "empty"),
        ((CLEAN + BODY * 400).encode() + BODY.encode("cp1252"), "t.csv", "UTF-8"),
        (gzip.compress(CLEAN.encode()), "t.csv", "UTF-8"),
        (gzip.compress(CLEAN.encode())[:-20], "t.csv.gz", "Cannot read"),
        (CLEAN, "t.xlsx", "workbook"),
        (CLEAN, "t.parquet", "Parquet"),
        ('[{"income": 1}]', "t.json", "Line 1 is not one JSON object"),
    ],
    ids=range(17),
)
def test_a_fault_is_named_with_its_file(model, file, content, name, words):
    with pytest.raises(DataError, match=f"{name}: .*{words}"):
        read_table(file(content, name), Expected(model))


def test_a_bad_cell_or_line_spoils_only_its_own_row(model, file):
    lines = ["lots,1,NA,01,True", "5,1,Mars,01,True", "5,1,NA", '"1,250",2.5,na,1,false']
    path = file(CLEAN + "\n".join(lines))
    schema = Model(model, TABLE).schema
    chunks = list(read_rows(path, TABLE, schema.columns, size=7))
    assert [chunk.index.tolist() for chunk in chunks] == [[*range(7)], [*range(7, 12)]]
    assert count_rows(path, schema.names) == 12
    rows, faults = schema.encode(chunks[1])
    assert sorted(faults) == [1, 2, 3]
    assert "'lots'" in faults[1] and "'Mars'" in faults[2] and "Line 12 has 3 cells" in faults[3]
    assert schema.frame(rows[4:]).iloc[0].tolist() == [1250, 2.5, "NA", "1", False]


def test_a_category_with_only_gaps_keeps_the_models_labels(model, file):
    table = read_table(file(TABLE.assign(region=None).to_csv()), Expected(model))
    assert Model(model, table).schema.columns[2].levels == ("NA", "None", "São Paulo")


def test_a_function_gets_labels_among_few_numbers_but_no_slip_among_many(file):
    assert read_table(file("n\n1\n2\n3+"), Expected(len))["n"].tolist() == ["1", "2", "3+"]
    with pytest.raises(DataError, match="Line 7, column 'n', holds '6x'"):
        read_table(file("n\n1\n2\n3\n4\n5\n6x"), Expected(len))


def test_rows_are_not_rounded_to_the_datas_dtype(file):
    (rows,) = read_rows(file("income,ratio\n10.5,3\n"), TABLE)
    assert rows.to_dict("records") == [{"income": 10.5, "ratio": 3.0}]
    assert rows["ratio"].dtype == float
