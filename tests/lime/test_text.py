import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from cfsolve.errors import DataError, ModelError, UsageError
from cfsolve.lime import LimeWarning, TextExplainer

pytestmark = pytest.mark.filterwarnings("error::cfsolve.lime.LimeWarning")

REVIEW = "A dull start, and a dull, slow middle; but the ending is great and I loved the dog."


def holding(weights):
    return lambda texts: [sum(w for word, w in weights.items() if word in text) for text in texts]


@pytest.fixture(scope="module")
def pipeline():
    texts = ["dull slow", "dull book", "dull", "great book", "great loved", "the dog and I"]
    labels = ["bad"] * 3 + ["good"] * 3
    return make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, labels)


@pytest.mark.parametrize(
    "text, weights",
    [
        (REVIEW, {"dull": -2, "great": 1, "dog": 0.25}),
        ("Книга скучная, но конец — отличный!", {"скучная": -2, "отличный": 1}),
        ("这本书很好，但是Kindle版太贵了。", {"好": 2, "贵": -1, "Kindle": 0.5}),
        ("यह किताब बहुत अच्छी है", {"अच्छी": 2, "किताब": 1}),
        ("cafe\u0301 was fine👍🏽", {"cafe\u0301": 2, "👍🏽": 1}),
    ],
)
def test_a_linear_black_box_is_recovered_in_any_script(text, weights):
    found = TextExplainer(holding(weights)).explain(text, features=len(weights), samples=512)
    assert found.weights.index.tolist() == list(weights)
    assert found.weights.to_dict() == pytest.approx(weights)
    assert (found.intercept, found.fidelity) == pytest.approx((0, 1))


def test_the_model_sees_the_text_less_whole_words():
    words, seen = [f"w{i}." for i in range(30)] * 2, []

    def model(texts):
        seen.extend(texts)
        return np.zeros(len(texts))

    TextExplainer(model).explain(" " + "\n".join(words), samples=1024)
    counts = []
    for text in seen:
        kept = set(text.split()) - {"."}
        assert text == " " + "\n".join(word if word in kept else "." for word in words)
        counts.append(len(kept))
    assert 1000 < len(seen) <= 1024
    assert np.bincount(counts) == pytest.approx(np.full(31, 33), abs=12)  # uniform, as in the paper


@pytest.mark.parametrize(
    "text, tokens, spans",
    [
        ("这本书很好看", ["这", "本书", "很", "好看"], ((4, 6),)),
        ("the man said he", ["he"], ((13, 15),)),
        ("unhappy", ["un", "happy"], ((2, 7),)),
    ],
)
def test_the_tokenizer_can_be_replaced(text, tokens, spans):
    def model(texts):
        return [float(each.endswith(tokens[-1])) for each in texts]

    found = TextExplainer(model, tokenizer=lambda _: tokens).explain(text)
    assert (found.weights[tokens[-1]], found.spans) == (pytest.approx(1), spans)


def test_small_batches_and_empty_and_one_word_texts():
    """marcotcr/lime#651: a transformer ran out of memory."""
    sizes = []

    def model(texts):
        sizes.append(len(texts))
        return holding({"dull": 1})(texts)

    explainer = TextExplainer(model)
    assert explainer.explain(REVIEW * 50, samples=512).weights["dull"] == pytest.approx(1)
    assert max(sizes) == 32
    sizes.clear()
    assert explainer.explain("dull").weights.to_dict() == pytest.approx({"dull": 1})
    assert sum(sizes) <= 4
    for text in ("", " ?! "):
        with pytest.warns(LimeWarning, match="no words"):
            assert explainer.explain(text).weights.empty


def test_copies_of_the_text_do_not_hide_a_narrow_kernel(pipeline):
    with pytest.warns(LimeWarning, match="Widen the kernel"):
        TextExplainer(pipeline, kernel_width=0.01).explain("a dull slow book")


def test_a_pipeline_its_classes_and_many_texts(pipeline):
    explainer = pickle.loads(pickle.dumps(TextExplainer(pipeline)))
    texts = pd.Series(["so dull", "so great"], index=["x", "y"])
    found = explainer.explain_many(texts)
    assert [(each.id, each.label) for each in found] == [("x", "bad"), ("y", "good")]
    assert found[1].weights.equals(explainer.explain("so great").weights)
    assert found[1].prediction == pipeline.predict_proba(["so great"])[0, 1]
    named = TextExplainer(pipeline.predict_proba, classes=["no", "yes"]).explain("so great")
    assert named.quantity == "P(yes)"


def test_weights_agree_with_the_lime_package(pipeline):
    peer = pytest.importorskip("lime.lime_text")
    theirs = peer.LimeTextExplainer(feature_selection="lasso_path", random_state=0)
    expected = theirs.explain_instance(REVIEW, pipeline.predict_proba, num_features=4).as_list()
    found = TextExplainer(pipeline).explain(REVIEW, features=4, label="good")
    assert found.weights.to_dict() == pytest.approx(dict(expected), abs=0.01)


def test_bad_input(pipeline):
    with pytest.raises(DataError, match="Text 1 is a float"):
        TextExplainer(pipeline).explain_many(["fine", np.nan])
    with pytest.raises(UsageError, match="takes a list"):
        TextExplainer(pipeline).explain_many("one text")
    with pytest.raises(UsageError, match="'good'.*case"):
        TextExplainer(pipeline, tokenizer=lambda text: text.lower().split()).explain("Good")
    with pytest.raises(UsageError, match="3 names"):
        TextExplainer(pipeline.predict_proba, classes=list("abc")).explain("Good")
    for model in (pipeline.predict, lambda texts: [0.5], lambda texts: [np.nan] * len(texts), 3):
        with pytest.raises(ModelError):
            TextExplainer(model).explain("a dull book")
