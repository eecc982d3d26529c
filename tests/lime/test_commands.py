import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from cfsolve.cli.app import app

HERE = "tests.lime.test_commands"
TABLE = f"--model {HERE}:loans --data loans.csv"


def loans(rows):
    return 0.2 + 0.5 * (rows.income > 300) + 0.1 * (rows.housing == "own")


def praise(texts):
    return [[0.1, 0.9] if "отлично" in text else [0.8, 0.2] for text in texts]


def grades(rows):
    return np.eye(3)[np.digitize(rows.income, [55, 105])]


def red_corner(batch):
    assert batch.shape[1:] == (24, 32, 3) and batch.dtype == np.uint8
    return batch[:, :4, :4, 0].mean(axis=(1, 2))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"income": np.arange(1, 41) * 10, "housing": ["own", "rent"] * 20})
    table.to_csv("loans.csv", index=False)
    table[38:].to_csv("new.csv", index=False, sep=";")
    table[:2].assign(income=[10, "much"]).to_csv("odd.csv", index=False)
    reviews = pd.DataFrame({"review": ["так себе", "всё отлично, да"], "stars": [2, 5]})
    reviews.to_csv("reviews.csv", index=False)
    pixels = np.zeros((24, 32, 3), np.uint8)
    pixels[:4, :4, 0] = 255
    Image.fromarray(pixels).convert("P").save("photo.png")


def run(line):
    return CliRunner().invoke(app, line.split())


def answers(line):
    result = run(f"{line} --json")
    assert result.exit_code == 0, result.output
    return [json.loads(each) for each in result.stdout.splitlines()]


def test_rows(tmp_path):
    result = run(f"lime {TABLE} --row 38 --out why.html")
    assert "+0.500 ± 0.000  income > 300" in result.stdout
    assert "income &gt; 300" in (tmp_path / "why.html").read_text(encoding="utf-8")
    found = answers(f"lime {TABLE} --rows new.csv --label 0")
    assert [each["weights"][1]["weight"] for each in found] == pytest.approx([-0.1, 0.1])


@pytest.mark.parametrize(
    "subject", ["--text отлично,да", "--data reviews.csv --text-column review --row 1"]
)
def test_text(subject):
    [found] = answers(f"lime --model {HERE}:praise {subject}")
    assert (found["label"], found["weights"][0]["feature"]) == (1, "отлично")
    assert found["weights"][0]["weight"] == pytest.approx(0.7)


def test_an_image_with_a_palette():
    [found] = answers(f"lime --model {HERE}:red_corner --image photo.png --samples 256")
    assert (found["prediction"], found["weights"][0]["feature"]) == (255, 0)


def test_pick():
    [found] = answers(f"pick {TABLE} --budget 2 --exact --sample 10 --samples 256")
    assert (found["candidates"], len(found["chosen"]), found["optimal"]) == (10, 2, True)
    for row, weights in zip(found["chosen"], found["weights"], strict=True):
        assert weights["housing"] == pytest.approx(-0.1 if row % 2 else 0.1, abs=0.01)
    [found] = answers(f"pick --model {HERE}:praise --data reviews.csv --text-column review")
    assert found["chosen"] == [1, 0]
    assert (found["label"], found["predictions"]) == (1, [0.9, 0.2])
    assert found["texts"] == ["всё отлично, да", "так себе"]


def test_a_pick_among_three_classes_is_for_the_commonest_and_says_so():
    line = f"pick --model {HERE}:grades --data loans.csv --samples 256 --budget 40"
    assert answers(line) == answers(f"{line} --label 2") != answers(f"{line} --label 0")
    assert "class 2" in run(line).stderr and not run(f"{line} --label 0").stderr


@pytest.mark.parametrize(
    "line, message",
    [
        (f"lime {TABLE}", "one of --row"),
        (f"lime {TABLE} --row 40", "0 to 39"),
        (f"lime {TABLE} --row 0 --out why.doc", ".html or .png"),
        (f"lime {TABLE} --rows new.csv --out why.png", "one explanation"),
        (f"lime {TABLE} --rows odd.csv", "odd.csv: Row 1: Column 'income' holds 'much'"),
        (f"lime {TABLE} --row 0 --text-column incom", "Did you mean 'income'"),
        (f"lime --model {HERE}:loans --row 0", "Give --data"),
        (f"lime --model {HERE}:red_corner --image loans.csv", "Cannot read the image loans.csv"),
        (f"pick --model {HERE}:red_corner --image photo.png", "segment 3 of one image"),
        (f"pick {TABLE} --budget 0", "--budget"),
    ],
)
def test_bad_usage(line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr
