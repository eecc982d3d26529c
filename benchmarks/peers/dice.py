"""Run by DiCE's own Python, for benchmarks.blackbox: python dice.py TASKS ANSWERS

TASKS is the pickle that the benchmark has just written. ANSWERS gets, for each task and method,
a (CPU seconds, new row or None) for each row.
"""

import pickle
import random
import signal
import sys
import time
from pathlib import Path

import dice_ml
import numpy as np

CPU_LIMIT = 3  # seconds for a row; the genetic search does not always end


def give_up(*_):
    raise TimeoutError


def answer(explainer, row, varying, ranges):
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002 (DiCE draws from the global generators)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_LIMIT)
    try:
        found = explainer.generate_counterfactuals(
            row, total_CFs=1, desired_class=1, features_to_vary=varying, permitted_range=ranges
        ).cf_examples_list[0]
        plans = found.final_cfs_df_sparse
        new = (found.final_cfs_df if plans is None else plans).iloc[0].to_dict()
    except Exception as error:  # "none found" is an exception too
        print(f"no plan: {error!r}", file=sys.stderr)
        new = None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - start, new


def run(model, features, labels, rows, varying, ranges):
    numbers = features.select_dtypes("number").columns.tolist()
    text = {name: object for name in features if name not in numbers}
    table, rows = features.astype(text).assign(label=labels), rows.astype(text)
    data = dice_ml.Data(dataframe=table, continuous_features=numbers, outcome_name="label")
    answers = {}
    for method in ("random", "genetic"):
        explainer = dice_ml.Dice(data, dice_ml.Model(model=model, backend="sklearn"), method=method)
        answers[method] = [
            answer(explainer, rows.iloc[[i]], varying[i], ranges) for i in range(len(rows))
        ]
    return answers


if __name__ == "__main__":
    signal.signal(signal.SIGVTALRM, give_up)
    tasks = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_bytes(pickle.dumps([run(**task) for task in tasks]))
