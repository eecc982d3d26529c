"""Parts of a summary that follow from what was tallied."""

import math
from collections import Counter
from typing import Any

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.audit import intervals
from cfsolve.audit.blocked import Blocked
from cfsolve.problem.domain import Domain
from cfsolve.problem.overview import limits_in_force
from cfsolve.result import json_value

Json = dict[str, Any]
Limit = tuple[str | None, str]  # a feature or a rule, and the spec's key

_EDGE = 1e-9  # a cost of 0.6 begins a bin of width 0.2, though 0.6 / 0.2 is just under 3
_QUANTILES = {"min": 0, "p10": 0.1, "p25": 0.25, "p75": 0.75, "p90": 0.9, "max": 1}


def commonest_first(item: tuple[Any, int]) -> tuple[int, str]:
    return -item[1], str(item[0])


def quantiles(costs: Floats) -> Json:
    if not len(costs):
        return dict.fromkeys(_QUANTILES)
    return dict(zip(_QUANTILES, np.quantile(costs, [*_QUANTILES.values()]).tolist(), strict=True))


def histogram(costs: Floats) -> Json:
    """Up to 30 bins of a round width, from 0. The dearest 1% may lie beyond them."""
    top = float(np.quantile(costs, 0.99, method="higher")) if len(costs) else 0.0
    unit = 10.0 ** math.floor(math.log10(top / 30)) if top > 1e-300 else 1.0
    width = next(unit * m for m in (1, 2, 5, 10, 20) if 30 * unit * m > top)
    bins = int(top / width + _EDGE) + 1
    places = np.minimum(costs / width + _EDGE, bins).astype(int)
    counts = np.bincount(places, minlength=bins + 1).tolist()
    return {"width": width, "counts": counts[:-1], "beyond": counts[-1]}


def gaps_from(group: Json, reference: Json) -> Json:
    gaps = {
        outcome: intervals.gap(share, reference["shares"][outcome])
        for outcome, share in group["shares"].items()
    }
    return {
        **gaps,
        "median_cost": intervals.gap(*(g["cost"]["median"] for g in (group, reference))),
    }


def blocking_limits(sample: list[Blocked]) -> Json:
    """For each limit, in how many sampled rows loosening it alone would open a plan."""
    opens, examples = Counter[Limit](), dict[Limit, Any]()
    for record in sample:
        for limit, amount in {each.limit: each.amount for each in record.loosenings}.items():
            opens[limit] += 1
            examples.setdefault(limit, amount)
    closed = sum(record.complete and not record.loosenings for record in sample)
    return {
        "sample": len(sample),
        "no_single_limit": {"rows": closed, "share": intervals.share(closed, len(sample))},
        "unfinished": sum(not record.complete for record in sample),
        "opens": [
            {
                "subject": limit[0],
                "key": limit[1],
                "rows": count,
                "share": intervals.share(count, len(sample)),
                "needed": examples[limit],
            }
            for limit, count in sorted(opens.items(), key=commonest_first)
        ],
    }


def scales(domain: Domain) -> list[Json]:
    """What a unit of cost means, for each feature that may change."""
    limits = limits_in_force(domain, None)
    lines = limits.loc[limits["free"], ["kind", "scale", "step", "weight"]].reset_index()
    return [
        {str(key): json_value(value) for key, value in line.items()}
        for line in lines.astype({"feature": str}).to_dict("records")
    ]
