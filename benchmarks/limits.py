"""How far past its `time_limit` each call runs on a large input, and its peak memory.

    python -m benchmarks.limits [--limit 1] [WORD ...]

Each should end within 1.2 times the limit and one model call. Words select the cases that have
them in their names. Times are CPU times, and so is the limit. Each case has a process of its own.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from threadpoolctl import threadpool_limits

import cfsolve
from benchmarks.markdown import table, verdict
from cfsolve import clock
from cfsolve.problem import judge
from cfsolve.recourse.request import Request
from cfsolve.recourse.spikes import answer_and_warn


def numbers(rows, width):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(rows, width)).round(3)).add_prefix("x")
    score = data.to_numpy() @ random.normal(size=width) / width**0.5
    return data, score + random.normal(scale=0.5, size=rows) > 0


def posed(model, data, labels, rank=0.2, **spec):
    """The model and its data, a spec that frees every feature, and a declined row."""
    model.fit(data, labels)
    order = model.predict_proba(data[:500])[:, 1].argsort()
    spec = {"target": {"class": True}, "features": {name: {} for name in data}, **spec}
    return model, data, spec, data.iloc[[order[int(rank * len(order))]]]


def rules():
    """Each rule holds in the row, and with the others leaves it no recourse."""
    model, data, spec, row = posed(LogisticRegression(), *numbers(2000, 50), rank=0)
    random, own = np.random.default_rng(0), row.iloc[0]
    pairs = (random.choice(data.columns, 2, replace=False) for _ in range(1000))
    spec["rules"] = [f"{a} + {b} <= {own[a] + own[b] + 0.1:.3f}" for a, b in pairs]
    spec["features"] = {name: {"max_change": 0.1} for name in data}
    return model, data, spec, row


def loose_rules():
    model, data, spec, row = rules()
    return model, data, spec | {"features": {name: {} for name in data}}, row


def blocking_rules():
    """Only the rules stand in the way."""
    model, data, spec, row = loose_rules()
    own = row.iloc[0]
    near = [f"{own[name] - 0.1:.3f} <= {name} and {name} <= {own[name] + 0.1:.3f}" for name in data]
    return model, data, spec | {"rules": near + spec["rules"][len(near) :]}, row


def categories():
    data, labels = numbers(20_000, 4)
    data["place"] = [f"p{k % 5000}" for k in range(len(data))]
    encoder = make_column_transformer((OneHotEncoder(), ["place"]), remainder="passthrough")
    return posed(make_pipeline(encoder, LogisticRegression()), data, labels, plausibility=1)


def wide():
    return posed(LogisticRegression(alpha=100), *numbers(1000, 2000))


def narrow_wide():
    model, data, spec, row = wide()
    return model, data, spec | {"features": {name: {"max_change": 0.001} for name in data}}, row


def float32():
    data, labels = numbers(2000, 30)
    model, data, spec, row = posed(LogisticRegression(), data.astype("float32"), labels)
    return model, data, spec | {"features": {name: {"step": 1e-6} for name in data}}, row


@cache
def forest():
    model = RandomForestClassifier(100, random_state=0)
    return posed(model, *numbers(3000, 20), target={"class": True, "at_least": 0.9})


def near_forest():
    model, data, spec, row = forest()
    return model, data, spec | {"target": {"class": True}}, row


def plausible_forest():
    model, data, spec, row = near_forest()
    return model, data, spec | {"plausibility": 0.5}, row


def narrow_forest():
    model, data, spec, row = forest()
    return model, data, spec | {"features": {name: {"max_change": 0.1} for name in data}}, row


def call(name, **options):
    return lambda explainer, row, limit: getattr(explainer, name)(row, time_limit=limit, **options)


def command_line(explainer, row, limit):
    return explainer._one(answer_and_warn, Request(time_limit=limit), row)


CALLS = {
    "explain": call("explain"),
    "plans=5": call("explain", plans=5),
    "budget": call("explain", budget=5),
    "penalty": call("explain", penalty=0.01),
    "or_more": call("explain", or_more=True),
    "milp": call("explain", method="milp"),
    "lime": call("explain", method="lime"),
    "frontier": call("frontier"),
    "why_not": call("why_not"),
    "certify": call("certify"),
    "notice": call("notice"),
    "command line": command_line,
}
INPUTS = {
    "1,000 rules, no recourse": (rules, ["why_not", "frontier", "certify"]),
    "1,000 rules that block": (blocking_rules, ["why_not"]),
    "1,000 rules": (loose_rules, ["explain", "milp", "lime", "certify"]),
    "5,000 categories, plausibility": (categories, ["explain", "penalty", "milp", "lime"]),
    "2,000 features": (wide, [name for name in CALLS if name != "why_not"]),
    "2,000 features, no recourse": (narrow_wide, ["why_not"]),
    "float32 linear": (float32, ["explain", "penalty", "or_more", "certify"]),
    "forest, far target": (forest, [name for name in CALLS if name != "why_not"]),
    "forest, no recourse": (narrow_forest, ["why_not"]),
    "forest, plausibility": (plausible_forest, ["explain", "certify"]),
}


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def measure(inputs, name, limit):
    model, data, spec, row = INPUTS[inputs][0]()
    explainer = cfsolve.Explainer(model, data, spec)
    if name == "notice":  # the reference is set up once for an explainer
        explainer.reasons(row)
    answer, seconds = timed(lambda: CALLS[name](explainer, row, limit))
    if name == "notice":  # the limit is for its plans
        seconds -= timed(lambda: explainer.reasons(row))[1]
    answer = getattr(answer, "result", answer)
    status = getattr(answer, "outcome", None) or getattr(answer, "status", "")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "Input": inputs,
        "Call": name,
        "Answer": status if isinstance(status, str) else f"{len(status)} points",
        "Time ÷ limit": f"{seconds / limit:.2f}",
        "Peak MB": round(peak / (1e6 if sys.platform == "darwin" else 1e3)),
        "Target": verdict(seconds / limit, "≤", 1.2),
    }


def warm_up():
    """Loading is done once in a process, and is not charged to the limit."""
    clock.time = judge.time = SimpleNamespace(perf_counter=time.process_time)
    threadpool_limits(1)
    model, data, spec, row = posed(LogisticRegression(), *numbers(200, 3))
    for each in CALLS.values():
        each(cfsolve.Explainer(model, data, spec), row, 0.1)
    forest()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--limit", type=float, default=1.0)
    options, lines = parser.parse_args(), []
    warm_up()
    for inputs, (_, names) in INPUTS.items():
        for name in names:
            if all(word in f"{inputs} {name}" for word in options.words):
                with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                    lines.append(pool.submit(measure, inputs, name, options.limit).result())
    print(table(lines))


if __name__ == "__main__":
    main()
