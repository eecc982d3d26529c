import json
import pickle
import re
import struct
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from cfsolve.errors import UsageError
from cfsolve.lime import ImageExplainer, TabularExplainer, TextExplainer, pick
from tests.lime.test_pictures import AWKWARD, Page

DATA = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
ROWS, CLASSES = DATA[:12], ["bad", "good"]
OUTCOMES = np.where(DATA.a - DATA.b > 0, "good", "bad")
ASKED = {"features": 2, "samples": 256}


def chance(rows):
    return 1 / (1 + np.exp(rows.b - rows.a))


def both_in_float32(rows):
    return np.c_[1 - chance(rows), chance(rows)].astype(np.float32)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(), chance, both_in_float32])
def test_two_classes_give_what_asking_for_the_second_gives_in_any_order(model):
    fitted = model if callable(model) else model.fit(DATA, OUTCOMES)
    explainer = TabularExplainer(fitted, DATA, classes=CLASSES)
    mixed = explainer.explain_many(ROWS, **ASKED)
    direct = explainer.explain_many(ROWS, label="good", **ASKED)
    for reverse in (False, True):
        ordered = sorted(mixed, key=lambda each: each.label, reverse=reverse)
        assert ordered[0].label != ordered[-1].label
        picked = pick(iter(ordered), len(ROWS))
        assert (picked.label, picked.quantity) == ("good", direct[0].quantity)
        for found in picked.explanations:
            wanted = direct[found.id]
            assert found.prediction == wanted.prediction
            assert found.intercept == pytest.approx(wanted.intercept, abs=1e-6)
            weights = picked.matrix.loc[found.id, wanted.weights.index]
            assert weights.tolist() == pytest.approx(wanted.weights.tolist(), abs=1e-6)
    assert pick(explainer.explain_many(ROWS, label="bad", **ASKED)).label == "bad"


def test_what_cannot_be_turned_is_refused():
    def explained(model, rows=ROWS, **options):
        return TabularExplainer(model, DATA, **options).explain_many(rows, **ASKED)

    unrelated = explained(lambda rows: rows[["a", "b"]])
    two_models = explained(chance, DATA[12:20], classes=CLASSES) + explained(chance)
    for explanations in (unrelated, two_models):
        with pytest.raises(UsageError, match="different quantities.*label="):
            pick(explanations)
    with pytest.raises(UsageError, match="only plain weights"):
        pick({0: unrelated[0], 1: unrelated[1].weights})
    plain = pick({each.id: each.weights for each in unrelated}).to_dict()
    assert (plain["label"], plain["predictions"], len(plain["chosen"])) == (None, None, 5)


def test_a_score_that_happens_to_lie_within_0_and_1_is_still_a_score():
    explainer = TextExplainer(lambda texts: [[-t.count("a"), t.count("a")] for t in texts])
    assert pick(explainer.explain_many(["b c", "a a b"], **ASKED)).quantity == "score(1)"


def test_every_display_has_the_class_the_prediction_and_the_values():
    table = pd.DataFrame({"income": [1234, 5678] * 2, "дом": [AWKWARD, "свой", "свой", None]})
    explainer = TabularExplainer(
        lambda rows: 0.125 + 0.5 * (rows.income > 2000) + 0.25 * (rows["дом"] == AWKWARD),
        table,
        classes=["нет", f"да {AWKWARD}"],
    )
    first, second = explainer.explain(table[:1], 2), explainer.explain(table[3:], 1)
    picked = pick([first, second])
    found = json.loads(json.dumps(picked.to_dict()))
    assert (found["label"], found["predictions"]) == (f"да {AWKWARD}", [0.375, 0.625])
    assert found["values"] == [{"income": 1234, "дом": AWKWARD}, {"income": 5678, "дом": None}]
    figure = picked.figure()
    figure.canvas.draw()
    drawn = " ".join(each.get_text() for each in figure.findobj(lambda a: hasattr(a, "get_text")))
    page = Page(picked.to_html())
    assert "script" not in page.tags
    for shown in (str(picked), page.text, drawn):
        for part in (f"P(да {AWKWARD})", "0.375", "0.625", "1234", "5678", "(missing)"):
            assert part in shown


def test_picked_texts_are_shown_as_text():
    explainer = TextExplainer(lambda texts: [len(text) ** 0.5 for text in texts])
    picked = pick(explainer.explain_many([AWKWARD, "red \x1b[31m"], **ASKED))
    page = Page(picked.to_html())
    assert AWKWARD in page.text and "script" not in page.tags and "mark" in page.tags
    assert AWKWARD in str(picked) and "\x1b" not in str(picked)


def test_a_pickled_explanation_is_the_same_whatever_was_explained_with_it():
    table = DATA.assign(name=[f"person {i}" for i in DATA.index])
    images = np.random.default_rng(1).random((3, 16, 16))
    for explainer, instances in (
        (TabularExplainer(chance, table, classes=CLASSES), table[:3]),
        (TextExplainer(lambda texts: [len(t) ** 0.5 for t in texts]), table.name[:3]),
        (ImageExplainer(lambda batch: batch.mean(axis=(1, 2)), segments=9), images),
    ):
        stored = pickle.dumps(explainer.explain_many(instances, **ASKED)[0])
        assert stored == pickle.dumps(explainer.explain_many(instances[:1], **ASKED)[0])
        assert not re.search(rb"person [1-9]", stored)
        for number in [*DATA[1:].to_numpy().ravel(), *images[1:].ravel()]:
            assert struct.pack(">d", number) not in stored
            assert struct.pack("<d", number) not in stored


def test_drawing_libraries_load_only_for_a_picture():
    program = (
        "import sys; from cfsolve.lime import pick; str(pick({0: {'a': 1}})); "
        "assert not {'matplotlib', 'jinja2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
