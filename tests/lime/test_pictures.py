import json
import re
import sys
from decimal import Decimal
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from cfsolve.errors import CfsolveError, UsageError
from cfsolve.lime import ImageExplainer, TabularExplainer, TextExplainer, pick

AWKWARD = r"<script>alert(1)</script> $\nonsense{$ &amp;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def lengths(texts):
    return [np.sqrt(len(text)) for text in texts]


@pytest.fixture(scope="module")
def pictures():
    table = pd.DataFrame({AWKWARD: [1, 2, 3], "b": [AWKWARD, "x", "x"]}, index=[AWKWARD, 1, 2])
    rows = TabularExplainer(lambda rows: rows[AWKWARD] * (rows.b == "x") + rows[AWKWARD], table)
    image = ImageExplainer(lambda batch: batch[:, :5].mean(axis=(1, 2)), segments=9)
    return {
        "table": rows.explain(table[:1]),
        "text": TextExplainer(lengths, tokenizer=str.split).explain(AWKWARD),
        "image": image.explain(np.random.default_rng(0).random((16, 24)), 3, 128),
        "pick": pick(rows.explain_many(table), 2),
    }


@pytest.mark.parametrize("kind", ["table", "text", "image", "pick"])
def test_pictures_stand_alone_and_keep_text_as_text(pictures, kind, tmp_path, monkeypatch):
    """Also marcotcr/lime#700: the display needed IPython's insides, and scripts."""
    monkeypatch.setitem(sys.modules, "IPython", None)
    shown = pictures[kind]
    shown.save(tmp_path / "a.html")
    for html in ((tmp_path / "a.html").read_text(encoding="utf-8"), shown._repr_html_()):
        page = Page(html)
        assert "script" not in page.tags and not re.search(r'(href=|src="(?!data:))', html)
        assert "img" in page.tags if kind == "image" else AWKWARD in page.text
        assert not re.search(r"[^-]color: *(?!inherit)\S", html.replace("color: inherit", ""))
    assert "html" not in Page(shown._repr_html_()).tags
    shown.save(tmp_path / "a.png")
    pixels = imread(tmp_path / "a.png")
    assert (np.abs(pixels[..., 0] - pixels[..., 2]) > 0.2).mean() > 0.005  # bars or tints
    json.dumps(shown.to_dict(), allow_nan=False)


def test_the_printed_terms_add_up_and_the_gap_is_stated():
    """marcotcr/lime#500."""
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 12)))
    explainer = TabularExplainer(lambda rows: rows.to_numpy() @ np.arange(12), table)
    for found in explainer.explain_many(table[:10], samples=256):
        lines = str(found).splitlines()[1:-1]
        *terms, local, model, gap = (Decimal(line.split()[0]) for line in lines)
        assert len(terms) == 11 and sum(terms) == local and local - model == gap
        assert float(model) == pytest.approx(found.prediction, abs=0.05)
        assert list(map(float, terms)) == pytest.approx([*found.weights, found.intercept], abs=0.1)


@pytest.mark.filterwarnings("ignore::cfsolve.lime.LimeWarning")
def test_nothing_to_show_is_shown_too(tmp_path):
    empty = TextExplainer(lengths).explain("")
    assert "no words" in str(empty) and "no words" in empty.to_html()
    for shown in (empty, pick([empty])):
        shown.save(tmp_path / "a.png")
        assert imread(tmp_path / "a.png").std() > 0


def test_bad_paths(pictures, tmp_path):
    with pytest.raises(UsageError, match=".html or .png"):
        pictures["table"].save(tmp_path / "a.doc")
    (tmp_path / "folder.html").mkdir()
    with pytest.raises(CfsolveError, match="Cannot write"):
        pictures["table"].save(tmp_path / "folder.html")
