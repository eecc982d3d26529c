"""What spreadsheets put in a table: amounts, error cells, totals, and their encodings."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from cfsolve import DataError
from cfsolve.models import Model
from cfsolve.models.expected import Expected, rows_for
from cfsolve.tables.files import read_table

DATA = pd.DataFrame({"income": [10, 25, 40, 33], "debt": [3, 1, 8, 4]})
MODEL = LinearRegression().fit(DATA, [0, 1, 2, 3])
PEOPLE = "name,income,debt\nAda,10,3\nBo,25,1\nCy,40,8\nDi,33,4\n"


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return write


def encoded(path, model=MODEL, data=DATA):
    schema = Model(model, data).schema
    return schema.encode(pd.concat(rows_for(model, schema, path, data)))


@pytest.mark.parametrize(
    ("cell", "number"),
    [("$77,900", 77900), ("(1692)", -1692), ("($1,692.50)", -1692.5), ("$ (5)", -5), ("-£3", -3)]
    + [("$-3", -3), ("1.234,50 €", 1234.5), ("R$ 1.234.567", 1234567), ("0.125", 0.125)]
    + [("3200.98-", -3200.98)],
)
def test_amounts(file, cell, number):
    path = file(f"income\tdebt\n{cell}\t1\n")
    assert read_table(path, Expected(MODEL))["income"][0] == number == encoded(path)[0][0, 0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("income\tdebt\n77.500\t8.500", "'77.500', which may be"),
        ("income|debt\n77.500|8", "'77.500', which may be"),
        ("income,debt\n$77.500,8", "which may be"),
        ("income;debt\n77,900 €;8", "which may be"),
        ("income,debt\n$7,8\n€7,8", r"in \$ and in €"),
    ],
)
def test_an_ambiguous_amount_is_refused(file, text, words):
    for read in encoded, lambda path: read_table(path, Expected(MODEL)):
        with pytest.raises(DataError, match=words):
            read(file(text))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        *((f"Ed,5,{cell}", "spreadsheet's error") for cell in ("#N/A", "#DIV/0!", "#WERT!", "###")),
        ("Ed,28.3%,1", "28.3 or 0.283"),
        *((f"{word},108,16", "not a person") for word in ("Total", "SUM", "All loans", "")),
        ("Grand total:,7,7", "'Grand total:' line"),
        ("Average,27,4", "'Average' line"),
        ("Median,29,3.5", "'Median' line"),
        ("Total,108,", "not a person"),
    ],
)
@pytest.mark.parametrize("repeats", [0, 9])  # few rows and many are encoded in different ways
def test_a_bad_line_is_an_error_in_the_data_and_spoils_only_its_own_row(file, line, words, repeats):
    path = file(PEOPLE.replace("\n", "\n" + "Zo,,\n" * repeats, 1) + line)
    with pytest.raises(DataError, match=f"Line {6 + repeats}.*{words}"):
        read_table(path, Expected(MODEL))
    faults = encoded(path)[1]
    assert list(faults) == [4 + repeats] and words in faults[4 + repeats]


def test_subtotals_and_a_title_among_row_numbers(file):
    north = "name,income,debt\nAda,10,3\nBo,25,1\nNorth total,35,4\n"
    assert list(encoded(file(north + "Cy,4,8\nDi,3,4\nSouth total,7,12\nAll,42,16"))[1]) == [
        2,
        5,
        6,
    ]
    assert list(encoded(file("income,debt,id\n1,2,1\n3,4,2\n3,4,Max"))[1]) == [2]


@pytest.mark.parametrize("last", ["Max,40,8", "Average,9,9", "Total Care Ltd,9,9"])
def test_names_and_labels_are_not_totals(file, last):
    assert not encoded(file(PEOPLE.replace("Bo", "Sum") + last))[1]
    assert not encoded(file("cover,income,debt\nTotal,1,2\nPart,3,4\nTotal,5,6"))[1]


def test_no_public_table_has_a_total(shared):
    for name in "german_credit.csv", "hmeq.csv", "brazil_rent.csv":
        path = shared / "data" / name
        assert len(read_table(path)) == len(pd.read_csv(path))


def test_a_workbooks_error_cell(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for line in ["income", "debt", "note"], [1, 2, "#REF!"], [3, "#N/A", "x"]:
        book.active.append(line)
    book.save(tmp_path / "t.xlsx")
    assert list(encoded(tmp_path / "t.xlsx")[1]) == [1]
    with pytest.raises(DataError, match="Line 3, column 'debt', holds '#N/A', a spreadsheet's"):
        read_table(tmp_path / "t.xlsx", Expected(MODEL))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("plain_lines", [0, 16_382, 20_000])  # up to a block's end, and past it
def test_encodings(file, encoding, plain_lines):
    for word in "é", "Düsseldorf – l’œuf":
        path = file("city\r\n" + "ab\r\n" * plain_lines + "a" + word, encoding)
        cities = read_table(path)["city"]
        assert (len(cities), cities.iloc[-1]) == (plain_lines + 1, "a" + word)


def test_three_decimals_between_tabs_where_another_number_shows_the_mark(file):
    table = read_table(file("income\tdebt\n77.500\t8.5"), Expected(MODEL))
    assert np.array_equal(table, [[77.5, 8.5]])
