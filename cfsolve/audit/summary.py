"""An audit's figures, gathered one row at a time. The checker works them out again the same way."""

import hashlib
import math
from array import array
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.audit import intervals
from cfsolve.audit.answers import IN_NEED, Answer, Outcome
from cfsolve.audit.blocked import Blocked
from cfsolve.audit.folder import certificate_name
from cfsolve.audit.manifest import Manifest
from cfsolve.audit.register import Entry
from cfsolve.display.names import exact
from cfsolve.lime import pick
from cfsolve.problem.domain import Domain
from cfsolve.problem.overview import limits_in_force
from cfsolve.result import Status, json_value

Json = dict[str, Any]
Limit = tuple[str | None, str]  # a feature or a rule, and the spec's key

CASES = 5
COMMON_PLANS = 20  # the pick would favor rare plans that change everything, so it sees only these
# Finding what blocks a row costs as much as some tens of answers, so it is done for samples.
SAMPLE = 40  # of all rows
GROUP_SAMPLE = (5, 20)  # of one group: the fewest and the most
GROUP_SAMPLES = 80  # of the groups together
_EDGE = 1e-9  # a cost of 0.6 begins a bin of width 0.2, though 0.6 / 0.2 is just under 3
_QUANTILES = {"min": 0, "p10": 0.1, "p25": 0.25, "p75": 0.75, "p90": 0.9, "max": 1}


class _Count:
    """The rows of one group, or of all. Of each it keeps a cost at most."""

    def __init__(self, label: Any = None) -> None:
        self.label = label
        self.outcomes = Counter[str]()
        self.statuses = Counter[str]()
        self.proved = Counter[str]()
        self.features = Counter[str]()
        self.costs = array("d")
        self.proved_costs = 0
        self.blocked: list[tuple[bytes, int]] = []  # the lowest hashes of positions: a fair draw

    def add(self, position: int, answer: Answer, outcome: Outcome, changed: list[str]) -> None:
        result = answer.result
        self.outcomes[outcome] += 1
        self.statuses[result["status"]] += 1
        self.proved[result["status"]] += answer.proved
        if outcome == Outcome.RECOURSE:
            self.costs.append(result["plan"]["cost"])
            self.proved_costs += answer.proved and result["status"] == Status.OPTIMAL
            self.features.update(changed)
        is_plain = result["budget"] is None and result["penalty"] is None
        if result["status"] == "infeasible" and is_plain and result["method"] in ("search", "milp"):
            insort(self.blocked, (hashlib.sha256(b"%d" % position).digest(), position))
            del self.blocked[SAMPLE:]

    @property
    def in_need(self) -> int:
        return sum(self.outcomes[outcome] for outcome in IN_NEED)

    def figures(self, sample: list[Blocked]) -> Json:
        costs, used = np.sort(self.costs), sorted(self.features.items(), key=_commonest_first)
        return {
            "rows": self.outcomes.total(),
            "in_need": self.in_need,
            "outcomes": {outcome.value: self.outcomes[outcome] for outcome in Outcome},
            "statuses": {status.value: self.statuses[status] for status in Status},
            "proved": {status.value: self.proved[status] for status in Status},
            "shares": {o.value: intervals.share(self.outcomes[o], self.in_need) for o in IN_NEED},
            "cost": {
                "proved": self.proved_costs,
                "median": intervals.median(costs),
                "mean": float(costs.mean()) if len(costs) else None,
                **_quantiles(costs),
            },
            "features": [
                {"feature": name, "plans": count, "share": intervals.share(count, len(costs))}
                for name, count in used
            ],
            "limits": _limits(sample),
        }


class Tally:
    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._all = _Count()
        self._groups: dict[str, _Count] = {}
        self._methods = Counter[str]()
        # For each set of changed features: the costs of its plans, and their rows.
        self._alike: dict[tuple[str, ...], tuple[array, array]] = defaultdict(
            lambda: (array("d"), array("q"))
        )

    def add(self, position: int, entry: Entry, answer: Answer) -> None:
        outcome, plan, changed = answer.outcome, answer.result["plan"], []
        if outcome == Outcome.RECOURSE:
            changed = [name for name in plan["changes"] if name not in plan["knock_on"]]
            costs, positions = self._alike[tuple(sorted(changed))]
            costs.append(plan["cost"])
            positions.append(position)
        self._methods[answer.result["method"]] += 1
        self._all.add(position, answer, outcome, changed)
        if self.manifest.by is not None:
            if (key := entry.group_key) not in self._groups:
                self._groups[key] = _Count(entry.group)
            self._groups[key].add(position, answer, outcome, changed)

    def _ranked(self) -> list[_Count]:
        """The group with the most rows in need comes first. Gaps are measured from it."""
        return sorted(self._groups.values(), key=lambda group: (-group.in_need, exact(group.label)))

    def _samples(self) -> list[list[int]]:
        """The rows whose limits are examined: for all rows, and then for each group."""
        groups, (fewest, most) = self._ranked(), GROUP_SAMPLE
        size = min(max(GROUP_SAMPLES // max(len(groups), 1), fewest), most)
        drawn = [g.blocked[: size * (i < GROUP_SAMPLES // size)] for i, g in enumerate(groups)]
        return [[position for _, position in each] for each in (self._all.blocked, *drawn)]

    def sampled(self) -> list[int]:
        return sorted(set().union(*self._samples()))

    def summary(
        self, domain: Domain, why_not: list[Blocked], result_of: Callable[[int], Json]
    ) -> Json:
        """`why_not` has a record for each sampled row. `result_of` reads a row's certificate."""
        records = {record.position: record for record in why_not}
        samples = [[records[position] for position in each] for each in self._samples()]
        groups = [
            {"group": group.label, **group.figures(sample)}
            for group, sample in zip(self._ranked(), samples[1:], strict=True)
        ]
        for group in groups:
            group["gaps"] = None if group is groups[0] else _gaps(group, groups[0])
        return {
            **self.manifest.to_dict(),
            **self._all.figures(samples[0]),
            "histogram": _histogram(np.asarray(self._all.costs)),
            "groups": groups,
            "cases": self._cases(result_of),
            "methods": dict(sorted(self._methods.items())),
            "target": str(domain.goal),
            "spec": domain.spec.to_dict(),
            **domain.names.stored(),
            "data_rows": len(domain.data),
            "scales": _scales(domain),
        }

    def _cases(self, result_of: Callable[[int], Json]) -> list[Json]:
        """SP-LIME's pick, with W_ij = 1 where row i's plan changes feature j.

        Plans that change the same features are the same to the pick, so the one of median cost
        stands for them all, with their summed weight.
        """
        weights = {}
        common = sorted(self._alike, key=lambda changed: -len(self._alike[changed][0]))
        for changed in common[:COMMON_PLANS]:
            costs, positions = self._alike[changed]
            middle = np.argsort(costs, kind="stable")[(len(costs) - 1) // 2]
            if changed:
                weights[positions[middle]] = dict.fromkeys(changed, len(costs))
        return [
            {
                "position": position,
                "certificate": certificate_name(position),
                "alike": max(weights[position].values()),
                "result": result_of(position),
            }
            for position in map(int, pick(weights, CASES).chosen if weights else ())  # type: ignore[arg-type]
        ]


def _commonest_first(item: tuple[Any, int]) -> tuple[int, str]:
    return -item[1], str(item[0])


def _quantiles(costs: Floats) -> Json:
    if not len(costs):
        return dict.fromkeys(_QUANTILES)
    return dict(zip(_QUANTILES, np.quantile(costs, [*_QUANTILES.values()]).tolist(), strict=True))


def _histogram(costs: Floats) -> Json:
    """Up to 30 bins of a round width, from 0. The dearest 1% may lie beyond them."""
    top = float(np.quantile(costs, 0.99, method="higher")) if len(costs) else 0.0
    unit = 10.0 ** math.floor(math.log10(top / 30)) if top > 1e-300 else 1.0
    width = next(unit * m for m in (1, 2, 5, 10, 20) if 30 * unit * m > top)
    bins = int(top / width + _EDGE) + 1
    places = np.minimum(costs / width + _EDGE, bins).astype(int)
    counts = np.bincount(places, minlength=bins + 1).tolist()
    return {"width": width, "counts": counts[:-1], "beyond": counts[-1]}


def _gaps(group: Json, reference: Json) -> Json:
    gaps = {
        outcome: intervals.gap(share, reference["shares"][outcome])
        for outcome, share in group["shares"].items()
    }
    return {
        **gaps,
        "median_cost": intervals.gap(*(g["cost"]["median"] for g in (group, reference))),
    }


def _limits(sample: list[Blocked]) -> Json:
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
            for limit, count in sorted(opens.items(), key=_commonest_first)
        ],
    }


def _scales(domain: Domain) -> list[Json]:
    """What a unit of cost means, for each feature that may change."""
    limits = limits_in_force(domain, None)
    lines = limits.loc[limits["free"], ["kind", "scale", "step", "weight"]].reset_index()
    return [
        {str(key): json_value(value) for key, value in line.items()}
        for line in lines.astype({"feature": str}).to_dict("records")
    ]
