"""The simulated-user experiments of the LIME paper (arXiv 1602.04938, sections 5.2 to 5.4).

    python -m benchmarks.lime_paper --data FOLDER

FOLDER holds sentiment_books.csv.gz, with the columns `text` and `label`.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from cfsolve.lime import LimeWarning, TextExplainer, pick

K = 10
SAMPLES = 15_000
FOREST_SAMPLES = 4096
CHOICE_SAMPLES = 512
BUDGETS = (1, 3, 5, 10, 20, 30)
ARTIFICIAL = 10
FIRST_LETTER = 0x20000
PAPER = [(17.4, 92.1), (20.6, 97.0), (20.6, 97.0), (14.6, 96.6), (14.7, 96.2)]  # random, LIME


def read_reviews(folder):
    reviews = pd.read_csv(folder / "sentiment_books.csv.gz").drop_duplicates("text")
    train, test = train_test_split(reviews, test_size=0.2, stratify=reviews.label, random_state=0)
    words = CountVectorizer(lowercase=False, binary=True, dtype=np.float32).fit(train.text)
    return [
        (words.transform(part.text), (part.label == "positive").to_numpy(dtype=int))
        for part in (train, test)
    ]


def explain(model, documents, samples):
    """For each document, its weights by word number and the surrogate's prediction.

    The models see only which words occur. Spelling each word as one letter spares them from
    parsing millions of reviews, which would take most of the time.
    """

    def predict(texts):
        letters = np.frombuffer("".join(texts).encode("utf-32-le"), np.int32)
        ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        parts = np.ones(len(letters), np.float32), letters - FIRST_LETTER, ends
        batch = sparse.csr_matrix(parts, (len(texts), documents.shape[1]))
        if isinstance(model, RandomForestClassifier):  # its own dispatch costs more than its trees
            return sum(tree.tree_.predict(batch) for tree in model.estimators_) / len(model)
        return model.predict_proba(batch)

    texts = ["".join(map(chr, row.indices + FIRST_LETTER)) for row in documents]
    explainer = TextExplainer(predict, tokenizer=list, batch_size=samples)
    return [
        (
            {ord(term.feature) - FIRST_LETTER: term.weight for term in each.terms if term.weight},
            each.local_prediction,
        )
        for each in explainer.explain_many(texts, features=K, samples=samples, label=1)
    ]


def random_words(document, rng):
    return rng.permutation(document.indices)[:K]


def without(documents, words):
    kept = documents.copy()
    kept.data[np.isin(kept.indices, words)] = 0
    kept.eliminate_zeros()
    return kept


def sparse_regression(train):
    """The least penalized L1 model of which no training document uses more than K words."""
    for strength in np.arange(10, 0, -1) / 100:
        model = LogisticRegression(
            l1_ratio=1, alpha=1 / strength, solver="liblinear", random_state=0
        )
        if (train[0] @ (model.fit(*train).coef_[0] != 0)).max() <= K:
            break
    return model


def recall(model, documents, rng):
    """Section 5.2: the share of the words that the model really uses which an explanation finds."""
    if isinstance(model, DecisionTreeClassifier):
        used = [model.tree_.feature[path.indices] for path in model.decision_path(documents)]
    else:
        used = [np.flatnonzero(model.coef_[0])] * documents.shape[0]
    gold = [set(words) & set(row.indices) for words, row in zip(used, documents, strict=True)]
    rows = [i for i, words in enumerate(gold) if words]
    by_lime = [weights for weights, _ in explain(model, documents[rows], SAMPLES)]
    by_chance = [random_words(documents[i], rng) for i in rows]
    return [
        100
        * np.mean([len(gold[i] & set(f)) / len(gold[i]) for i, f in zip(rows, found, strict=True)])
        for found in (by_chance, by_lime)
    ]


def recall_ceiling(tree, documents):
    """The share of a tree's gold words whose removal can change its output at all.

    A fully grown tree has leaves of 0 and 1. If all leaves below a split that a document can reach
    by losing words hold the same one, nothing that only calls the model can find the split.
    """
    nodes, shares = tree.tree_, []

    def outputs_below(node, words, telling):
        if nodes.children_left[node] < 0:
            return {nodes.value[node, 0, 1]}
        outputs = outputs_below(nodes.children_left[node], words, telling)
        if nodes.feature[node] in words:
            outputs |= outputs_below(nodes.children_right[node], words, telling)
            if len(outputs) > 1:
                telling.add(nodes.feature[node])
        return outputs

    for path, row in zip(tree.decision_path(documents), documents, strict=True):
        telling = set()
        outputs_below(0, set(row.indices), telling)
        if gold := set(nodes.feature[path.indices]) & set(row.indices):
            shares.append(len(gold & telling) / len(gold))
    return 100 * np.mean(shares)


def trust(model, documents, samples, rng, runs=100):
    """Section 5.3: F1 at telling which predictions survive the loss of untrustworthy words."""
    explanations = explain(model, documents, samples)
    by_chance = [random_words(row, rng) for row in documents]
    predicted, width = model.predict(documents), documents.shape[1]
    scores = []
    for _ in range(runs):
        bad = rng.permutation(width) < width / 4
        truth = model.predict(without(documents, np.flatnonzero(bad))) == predicted
        chance = [not bad[words].any() for words in by_chance]
        lime = [
            (local > 0.5) == (local - sum(w for j, w in weights.items() if bad[j]) > 0.5)
            for weights, local in explanations
        ]
        scores.append([f1_score(truth, chance), f1_score(truth, lime)])
    return 100 * np.mean(scores, axis=0)


def with_artificial(part, rates, rng):
    """Add words that occur in each class at its own rate."""
    documents, labels = part
    extra = rng.random((len(labels), ARTIFICIAL)) < np.array(rates)[labels, None]
    return sparse.hstack([documents, sparse.csr_matrix(extra)], "csr", np.float32), labels


def rival_forests(train, validation, test, rng):
    """The better and the worse of two forests: alike on validation, 5 points apart at test."""
    columns, tried = train[0].tocsc(), []
    for _ in range(3000):
        forest = RandomForestClassifier(30, max_depth=5, random_state=rng.integers(2**31))
        forest.fit(columns, train[1])
        seen, true = forest.score(*validation), forest.score(*test)
        for other, other_seen, other_true in tried:
            if abs(seen - other_seen) <= 0.001 and abs(true - other_true) >= 0.05:
                return (forest, other) if true > other_true else (other, forest)
        tried.append((forest, seen, true))
    raise RuntimeError("No pair of forests was found.")


def distrusted(forest, documents, rng, draws=100):
    """By budget, how many predictions rest on the artificial words that a pick shows.

    Column 0 is the submodular pick; the others are random picks. Also the count with all the
    artificial words known. As in the authors' code, the surrogates say what rests on a word.
    """
    first = documents.shape[1] - ARTIFICIAL
    weights, local = zip(*explain(forest, documents, CHOICE_SAMPLES), strict=True)
    artificial = np.array([[w.get(first + j, 0.0) for j in range(ARTIFICIAL)] for w in weights])
    margins = np.array(local) - 0.5

    def count(rows):
        marked = artificial[rows].any(axis=0)
        return ((margins > 0) != (margins > artificial @ marked)).sum()

    orders = [pick(dict(enumerate(weights)), budget=max(BUDGETS)).chosen]
    orders += [rng.permutation(len(weights)) for _ in range(draws)]
    counts = [[count(order[:budget]) for order in orders] for budget in BUDGETS]
    return np.array(counts), count(slice(None))


def choice(train, test, rng):
    """One run of section 5.4: by budget, whether each pick leads to the better forest, and the
    share of the untrustworthy predictions that it exposes."""
    documents, labels = with_artificial(train, (0.1, 0.2), rng)
    fit, held = train_test_split(np.arange(len(labels)), test_size=0.2, random_state=0)
    validation = documents[held], labels[held]
    test = with_artificial(test, (0.1, 0.1), rng)
    forests = rival_forests((documents[fit], labels[fit]), validation, test, rng)
    (better, in_better), (worse, in_worse) = (distrusted(f, validation[0], rng) for f in forests)
    right = (better < worse) + 0.5 * (better == worse)  # a tie is a coin toss
    exposed = (better + worse) / max(in_better + in_worse, 1)
    return 100 * np.array([[each[:, 0], each[:, 1:].mean(axis=1)] for each in (right, exposed)])


def print_picks(title, runs):
    """`runs` holds, for each run, the submodular pick's figures by budget and the random pick's."""
    runs = np.dstack([runs, runs.mean(axis=2)])
    leads = runs[:, 0] - runs[:, 1]
    errors = leads.std(axis=0, ddof=1) / np.sqrt(len(runs))
    print_table(
        [title, *(f"B = {budget}" for budget in BUDGETS), "Mean"],
        [
            ["Submodular pick", *runs[:, 0].mean(axis=0)],
            ["Random pick", *runs[:, 1].mean(axis=0)],
            [
                "Lead ± standard error",
                *map("{:+.1f} ± {:.1f}".format, leads.mean(axis=0), errors, strict=True),
            ],
        ],
    )


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in row), "|")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--runs", type=int, default=100, help="pairs of forests in section 5.4")
    options = parser.parse_args()
    train, test = read_reviews(options.data)
    rng = np.random.default_rng(0)
    # Section 5.4 takes few samples to save time, which is too few for the longest reviews.
    warnings.simplefilter("ignore", LimeWarning)

    documents = test[0]
    capped = DecisionTreeClassifier(max_depth=K, random_state=0).fit(*train)
    grown = DecisionTreeClassifier(random_state=0).fit(*train)
    regression = LogisticRegression(max_iter=1000).fit(*train)
    forest = RandomForestClassifier(random_state=0).fit(*train)
    figures = {
        "5.2 recall, sparse regression": recall(sparse_regression(train), documents, rng),
        "5.2 recall, tree of depth 10": recall(capped, documents, rng),
        "5.2 recall, fully grown tree": recall(grown, documents, rng),
        "5.3 trust F1, logistic regression": trust(regression, documents, SAMPLES, rng),
        "5.3 trust F1, forest": trust(forest, documents, FOREST_SAMPLES, rng),
    }
    print_table(
        ["Experiment, %", "Random", "cfsolve", "Paper: random", "Paper: LIME"],
        [[name, *ours, *paper] for (name, ours), paper in zip(figures.items(), PAPER, strict=True)],
    )
    ceiling = recall_ceiling(grown, documents)
    print(f"Only {ceiling:.1f}% of the fully grown tree's gold words can change its output.\n")

    runs = np.array([choice(train, test, rng) for _ in range(options.runs)])
    print_picks(f"5.4 right choices in {len(runs)} runs, %", runs[:, 0])
    print_picks("5.4 untrustworthy predictions exposed, %", runs[:, 1])


if __name__ == "__main__":
    main()
