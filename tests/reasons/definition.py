"""Shapley values from their definition, through the real model. No code of the package is used."""

import itertools
import math

import numpy as np
import pandas as pd


def shapley(score, row, reference):
    """`score` maps a DataFrame to numbers; `row` is a DataFrame of one row."""
    names, count = list(reference.columns), len(reference)
    sets = list(itertools.product([False, True], repeat=len(names)))
    both = pd.concat([reference, row], ignore_index=True)
    mixed = {
        name: both[name]
        .take(np.concatenate([np.full(count, count) if s[j] else np.arange(count) for s in sets]))
        .reset_index(drop=True)
        for j, name in enumerate(names)
    }
    means = np.asarray(score(pd.DataFrame(mixed)), dtype=float).reshape(-1, count).mean(axis=1)
    worth = dict(zip(sets, means, strict=True))

    def value(j):
        return sum(
            (worth[(*s[:j], True, *s[j + 1 :])] - worth[s])
            / (len(names) * math.comb(len(names) - 1, sum(s)))
            for s in sets
            if not s[j]
        )

    return pd.Series([value(j) for j in range(len(names))], names)
