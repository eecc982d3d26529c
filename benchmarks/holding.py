"""Plans that hold, beside plain plans, on XGBoost 300×6.

    python -m benchmarks.holding --data FOLDER [--rows 200] [--free-rows 60] [--seed N]

Under a lender's policy, 99% should be proved within 1 s, in at most 15 times the plain plans' time.
With all of HELOC's features free, every row should have a plan within 10 s, and 90% be proved.
Times are CPU times, and so is the time limit.
"""

import argparse
import time
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

import cfsolve
from benchmarks.common import HELOC_CODES, free_spec, load_table, pipeline, restrictive_spec
from benchmarks.formulas import MODELS, seconds
from benchmarks.markdown import duration, table
from cfsolve.recourse.request import Request
from cfsolve.recourse.spikes import answer_and_warn

TIME_LIMIT = 10
PROVED = ("optimal", "infeasible")


def set_up(name, spec_of, options, count):
    features, labels = load_table(name, options.data)
    model = pipeline(MODELS["XGBoost 300×6"](), features).fit(features, labels)
    rejected = features[model.predict(features) == 0]
    rows = rejected.sample(min(count, len(rejected)), random_state=options.seed)
    explainer = cfsolve.Explainer(model, features, spec_of(features))
    explainer.explain(rows.iloc[[0]], or_more=True, time_limit=1)  # not the first call's loading
    return explainer, rows


def one_by_one(explainer, rows, **options):
    timed = [
        seconds(lambda i=i: explainer.explain(rows.iloc[[i]], time_limit=TIME_LIMIT, **options))
        for i in range(len(rows))
    ]
    return [result for result, _ in timed], np.array([spent for _, spent in timed])


def what_it_costs(explainer, rows, plain, holding):
    request = Request(time_limit=TIME_LIMIT)
    planned = [i for i, each in enumerate(plain) if each.plan]
    warned = [explainer._one(answer_and_warn, request, rows.iloc[[i]]) for i in planned]
    ratios = [holding[i].plan.cost / plain[i].plan.cost for i in planned if holding[i].plan]
    failing = sum("does not hold" in each.message for each in warned)
    return {
        "Plain plans that do not hold": f"{failing} of {len(planned)}",
        "Rows with a plan that holds": len(ratios),
        "Its cost ÷ the plain plan's: median, 90th": "{:.2f}, {:.2f}".format(
            *np.quantile(ratios, [0.5, 0.9])
        ),
    }


def under_policy(name, options):
    explainer, rows = set_up(name, lambda _: restrictive_spec(name), options, options.rows)
    plain, plain_times = one_by_one(explainer, rows)
    holding, times = one_by_one(explainer, rows, or_more=True)
    batches = [
        seconds(lambda way=way: explainer.explain_many(rows, or_more=way))[1]
        for way in (True, False)
    ]
    proved = np.array([each.status in PROVED for each in holding])
    return {
        "Table": name,
        "Proved within 1 s": f"{(proved & (times <= 1)).sum()} of {len(rows)}",
        "Median": duration(np.median(times)),
        "Slowest": duration(times.max()),
        "Time ÷ plain: one by one": f"{times.sum() / plain_times.sum():.1f}",
        "In a batch": f"{batches[0] / batches[1]:.1f}",
        **what_it_costs(explainer, rows, plain, holding),
    }


def all_free(options):
    explainer, rows = set_up("heloc", lambda x: free_spec("heloc", x), options, options.free_rows)
    plain, _ = one_by_one(explainer, rows)
    holding, times = one_by_one(explainer, rows, or_more=True)
    # Some applicants have no record at all. With nothing to move, they are proved at once.
    can_move = ~rows.isin(HELOC_CODES).all(axis=1).to_numpy()
    proved = np.array([each.status in PROVED for each in holding])
    return {
        f"Proved within {TIME_LIMIT} s": f"{proved.sum()} of {len(rows)}",
        "Of the rows that can move": f"{proved[can_move].sum()} of {can_move.sum()}",
        "Their median": duration(np.median(times[can_move])),
        **what_it_costs(explainer, rows, plain, holding),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", required=True, help="holds the public tables")
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--free-rows", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with threadpool_limits(1), mock.patch("time.perf_counter", time.process_time):
        if options.rows:
            print(
                table([under_policy(name, options) for name in ("heloc", "taiwan", "hmeq")]),
                flush=True,
            )
        if options.free_rows:
            print(table([all_free(options)]))


if __name__ == "__main__":
    main()
