"""cfsolve's LIME beside the lime package: time outside the model, noise between seeds, memory.

    python -m benchmarks.lime_peer --data FOLDER

FOLDER holds the files in `TABLES`, and sentiment_books.csv.gz.
Needs the `test` extra.
"""

import argparse
import itertools
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from lime.lime_image import LimeImageExplainer
from lime.lime_tabular import LimeTabularExplainer
from lime.lime_text import LimeTextExplainer
from pandas.api.types import is_numeric_dtype
from skimage import data as photos
from skimage.transform import resize
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks.lime_paper import print_table
from cfsolve.lime import ImageExplainer, TabularExplainer, TextExplainer, pick

TABLES = {
    "HELOC": "fico_heloc.csv",
    "Give Me Some Credit": "give_me_some_credit.csv.gz",
    "Taiwan": "taiwan_credit_default.csv.gz",
    "Adult": "adult_income.csv.gz",
    "HMEQ": "hmeq.csv",
    "German credit": "german_credit.csv",
}


class Timed:
    """A model that keeps count of the CPU time spent inside it."""

    def __init__(self, function):
        self.function, self.spent = function, 0.0

    def __call__(self, batch):
        start = time.process_time()
        outputs = self.function(batch)
        self.spent += time.process_time() - start
        return outputs


def race(name, model, theirs, ours, repeats):
    """Median milliseconds outside the model. The two take turns, with a new seed each time."""
    times = np.empty((repeats + 1, 2))
    for seed, (side, call) in itertools.product(range(repeats + 1), enumerate([theirs, ours])):
        start, model.spent = time.process_time(), 0.0
        call(seed)
        times[seed, side] = time.process_time() - start - model.spent
    slow, fast = 1000 * np.median(times[1:], axis=0)  # the first turn pays for imports
    return [name, slow, fast, f"{slow / fast:.1f}×"]


def table_race(name, labeled):
    """The lime package takes neither text nor gaps, so it gets codes and medians."""
    table = labeled.iloc[:, :-1]
    texts = [j for j, column in enumerate(table) if not is_numeric_dtype(table[column])]
    codes = table.apply(
        lambda x: x.fillna(x.median()) if is_numeric_dtype(x) else x.factorize()[0]
    ).to_numpy(float)
    outputs = np.random.default_rng(0).dirichlet([1, 1], 5000)
    model = Timed(lambda rows: outputs[: len(rows)])
    theirs = LimeTabularExplainer(codes, categorical_features=texts)
    ours, rows = TabularExplainer(model, table), [table.iloc[[i]] for i in range(61)]
    one = race(
        f"{table.shape[1] - len(texts)} + {len(texts)}",
        model,
        lambda i: theirs.explain_instance(codes[i], model),
        lambda i: ours.explain(rows[i], samples=5000, seed=i),
        repeats=60,
    )
    many = race(
        name,
        model,
        lambda _: [theirs.explain_instance(row, model) for row in codes[:30]],
        lambda seed: ours.explain_many(table[:30], samples=5000, seed=seed),
        repeats=3,
    )
    return [name, *one, many[-1]]


def text_races(reviews):
    pipeline = make_pipeline(CountVectorizer(binary=True), LogisticRegression(max_iter=1000))
    model = Timed(pipeline.fit(reviews.text, reviews.label).predict_proba)
    lengths = reviews.text.str.split().str.len()
    for words in (20, 160, 1000):
        text = reviews.text[(lengths - words).abs().idxmin()]
        yield race(
            f"A review of about {words:,} words, 5,000 samples",
            model,
            lambda _, text=text: LimeTextExplainer().explain_instance(text, model),
            lambda seed, text=text: TextExplainer(model).explain(text, samples=5000, seed=seed),
            repeats=7,
        )


def photo(side):
    return (255 * resize(photos.chelsea(), (side, side))).astype(np.uint8)


def redness(batch):
    red = batch[:, ::8, ::8, 0].mean(axis=(1, 2)) / 255
    return np.column_stack([1 - red, red])


def image_races():
    model = Timed(redness)
    for side in (64, 224):
        image = photo(side)
        yield race(
            f"A {side}×{side} photo, 1,000 samples",
            model,
            lambda _, x=image: LimeImageExplainer().explain_instance(x, model, top_labels=1),
            lambda seed, x=image: ImageExplainer(model).explain(x, samples=1000, seed=seed),
            repeats=3,
        )


def noise(forest, table, rows=30, seeds=6):
    """How far the top 10 and their weights differ between seeds, on rows drawn at random."""
    chosen = table.sample(rows, random_state=0)
    ours = TabularExplainer(lambda frame: forest.predict_proba(frame.to_numpy()), table)

    def by_lime(samples, seed):
        theirs = LimeTabularExplainer(table.to_numpy(), random_state=seed)
        return [
            dict(
                theirs.explain_instance(row, forest.predict_proba, num_samples=samples).as_map()[1]
            )
            for row in chosen.to_numpy()
        ]

    def by_cfsolve(samples, seed):
        found = ours.explain_many(chosen, samples=samples, label=1, seed=seed)
        return [each.weights.to_dict() for each in found]

    for name, explain, samples in (
        ("lime", by_lime, 4096),
        ("cfsolve", by_cfsolve, 1024),
        ("cfsolve", by_cfsolve, 4096),
    ):
        runs = [explain(samples, seed) for seed in range(seeds)]
        pairs = [
            pair for a, b in itertools.combinations(runs, 2) for pair in zip(a, b, strict=True)
        ]
        jaccard = np.mean([len(a.keys() & b.keys()) / len(a.keys() | b.keys()) for a, b in pairs])
        moves = [a[j] - b[j] for a, b in pairs for j in a.keys() & b.keys()]
        yield [
            name,
            f"{samples:,}",
            f"{jaccard:.3f}",
            f"{np.sqrt(np.mean(np.square(moves)) / 2):.4f}",
        ]


def peak_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def memory():
    image = photo(224)
    for samples in (1000, 10_000):
        peak = peak_megabytes(lambda n=samples: ImageExplainer(redness).explain(image, samples=n))
        yield [f"A 224×224 photo, {samples:,} samples", peak]

    def pick_among_many():
        rng = np.random.default_rng(0)
        words = np.array([f"word{j}" for j in range(50_000)], dtype=object)
        weights = {
            i: pd.Series(rng.normal(size=10), words[(rng.zipf(1.3) + np.arange(10) * i) % 50_000])
            for i in range(100_000)
        }
        pick(weights, budget=10)

    yield [
        "A pick from 100,000 Series of 10 in 50,000 words, with them",
        peak_megabytes(pick_among_many),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--tables-only", action="store_true", help="Print only the first table.")
    asked = parser.parse_args()
    folder = asked.data
    with threadpool_limits(1):
        print_table(
            ["Table", "Numbers + text", "lime, ms", "cfsolve, ms", "A row", "A batch of 30"],
            [table_race(name, pd.read_csv(folder / file)) for name, file in TABLES.items()],
        )
    if asked.tables_only:
        return
    table = pd.read_csv(folder / "fico_heloc.csv")
    labels = table.pop("RiskPerformance")
    forest = RandomForestClassifier(100, max_depth=5, random_state=0).fit(table.to_numpy(), labels)
    reviews = pd.read_csv(folder / "sentiment_books.csv.gz")
    with threadpool_limits(1):
        print_table(
            ["CPU time outside the model", "lime, ms", "cfsolve, ms", "Ratio"],
            [*text_races(reviews), *image_races()],
        )
        print_table(
            ["HELOC forest", "Model rows", "Top-10 Jaccard between seeds", "A weight's deviation"],
            noise(forest, table),
        )
        print_table(["Peak allocation", "MB"], memory())


if __name__ == "__main__":
    main()
