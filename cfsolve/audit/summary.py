"""An audit's figures, gathered one row at a time. The checker works them out again the same way."""

from array import array
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from cfsolve.audit import intervals
from cfsolve.audit.answers import IN_NEED, Answer, Outcome, stated_result
from cfsolve.audit.blocked import Blocked
from cfsolve.audit.figures import (
    Json,
    blocking_limits,
    commonest_first,
    gaps_from,
    histogram,
    quantiles,
    scales,
)
from cfsolve.audit.folder import MANIFEST, Folder, certificate_name
from cfsolve.audit.groups import Census
from cfsolve.audit.manifest import Manifest
from cfsolve.audit.moves import AskedMove, MoveTally, moves_of
from cfsolve.audit.principal import QUICK_SAMPLE, Draw, no_reasons, sampled_reasons
from cfsolve.audit.register import Entry
from cfsolve.display.names import exact
from cfsolve.lime import pick
from cfsolve.problem.domain import Domain
from cfsolve.problem.features import Category
from cfsolve.proof.verdict import Flaw
from cfsolve.result import Status

CASES = 5
COMMON_PLANS = 20  # the pick would favor rare plans that change everything, so it sees only these
# Finding what blocks a row costs as much as some tens of answers, so it is done for samples.
SAMPLE = 40  # of all rows
GROUP_SAMPLE = (5, 20)  # of one group: the fewest and the most
GROUP_SAMPLES = 80  # of the groups together


class _Count:
    """The rows of one group, or of all. Of each it keeps a cost and its moves' sizes at most."""

    def __init__(self, seed: int, label: Any = None) -> None:
        self.label = label
        self.outcomes = Counter[str]()
        self.statuses = Counter[str]()
        self.proved = Counter[str]()
        self.features = Counter[str]()
        self.costs = array("d")
        self.proved_costs = 0
        self.moves = MoveTally()
        self.blocked, self.denied = Draw(SAMPLE), Draw(QUICK_SAMPLE[0], f"{seed}:")

    def add(self, position: int, answer: Answer, outcome: Outcome, moves: list[AskedMove]) -> None:
        result = answer.result
        self.outcomes[outcome] += 1
        self.statuses[result["status"]] += 1
        self.proved[result["status"]] += answer.proved
        if outcome == Outcome.RECOURSE:
            self.costs.append(result["plan"]["cost"])
            self.proved_costs += answer.proved and result["status"] == Status.OPTIMAL
            self.features.update(move.feature for move in moves)
            self.moves.add(moves)
        if outcome in IN_NEED:
            self.denied.offer(position)
        is_plain = result["budget"] is None and result["penalty"] is None
        if result["status"] == "infeasible" and is_plain and result["method"] in ("search", "milp"):
            self.blocked.offer(position)

    @property
    def in_need(self) -> int:
        return sum(self.outcomes[outcome] for outcome in IN_NEED)

    def figures(self, sample: list[Blocked]) -> Json:
        costs, used = np.sort(self.costs), sorted(self.features.items(), key=commonest_first)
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
                **quantiles(costs),
            },
            "features": [
                {"feature": name, "plans": count, "share": intervals.share(count, len(costs))}
                for name, count in used
            ],
            "limits": blocking_limits(sample),
        }

    @property
    def approval(self) -> intervals.Estimate:
        approved = self.outcomes[Outcome.ALREADY_MET]
        return intervals.share(approved, approved + self.in_need)


class Tally:
    def __init__(self, manifest: Manifest, domain: Domain) -> None:
        self.manifest = manifest
        self._categories = {str(f.name) for f in domain.features if isinstance(f, Category)}
        self._all, self._census = _Count(manifest.options.seed), Census()
        self._groups: dict[str, _Count] = {}
        self._methods = Counter[str]()
        # For each set of changed features: the costs of its plans, and their rows.
        self._alike: dict[tuple[str, ...], tuple[array, array]] = defaultdict(
            lambda: (array("d"), array("q"))
        )

    def add(self, position: int, entry: Entry, answer: Answer) -> None:
        outcome, plan, moves = answer.outcome, answer.result["plan"], []
        if outcome == Outcome.RECOURSE:
            moves = moves_of(plan, self._categories)
            costs, positions = self._alike[tuple(sorted(move.feature for move in moves))]
            costs.append(plan["cost"])
            positions.append(position)
        self._methods[answer.result["method"]] += 1
        self._all.add(position, answer, outcome, moves)
        if self.manifest.by is not None:
            if (key := self._census.add(entry.group)) not in self._groups:
                self._groups[key] = _Count(self.manifest.options.seed, entry.group)
            self._groups[key].add(position, answer, outcome, moves)

    def _ranked(self) -> list[_Count]:
        """The reference group, and then the others, from the one with the most rows in need."""
        groups = sorted(self._groups.values(), key=lambda g: (-g.in_need, exact(g.label)))
        if not (groups and self.manifest.extended):
            return groups
        key = self._census.largest() if self.manifest.against is None else self.manifest.against
        if key not in self._groups:
            raise Flaw(f"{MANIFEST} names a reference group that has no rows.")
        return sorted(groups, key=lambda group: group is not self._groups[key])

    def _samples(self) -> list[list[int]]:
        """The rows whose limits are examined: for all rows, and then for each group."""
        groups, (fewest, most) = self._ranked(), GROUP_SAMPLE
        size = min(max(GROUP_SAMPLES // max(len(groups), 1), fewest), most)
        drawn = [g.blocked.first(size * (i < GROUP_SAMPLES // size)) for i, g in enumerate(groups)]
        return [self._all.blocked.first(SAMPLE), *drawn]

    def sampled(self) -> list[int]:
        return sorted(set().union(*self._samples()))

    def summary(
        self, domain: Domain, why_not: list[Blocked], folder: Folder, *, with_reasons: bool = True
    ) -> Json:
        """`why_not` has a record for each sampled row."""
        records = {record.position: record for record in why_not}
        samples = [[records[position] for position in each] for each in self._samples()]
        groups = [
            {"group": group.label, **group.figures(sample)}
            for group, sample in zip(self._ranked(), samples[1:], strict=True)
        ]
        for group in groups:
            group["gaps"] = None if group is groups[0] else gaps_from(group, groups[0])
        summary = {
            **self.manifest.to_dict(),
            **self._all.figures(samples[0]),
            "histogram": histogram(np.asarray(self._all.costs)),
            "groups": groups,
            "cases": self._cases(folder),
            "methods": dict(sorted(self._methods.items())),
            "target": str(domain.goal),
            "spec": domain.spec.to_dict(),
            **domain.names.stored(),
            "data_rows": len(domain.data),
            "scales": scales(domain),
        }
        if self.manifest.extended:
            self._extend(summary, domain, folder, with_reasons)
        return summary

    def _extend(self, summary: Json, domain: Domain, folder: Folder, with_reasons: bool) -> None:
        """Add the approval rates, the moves and the reasons."""
        counts = [self._all, *self._ranked()]
        draws = [count.denied for count in counts]
        summary["reasons_basis"], reasons = (
            sampled_reasons(domain, folder, self.manifest.options, draws)
            if with_reasons
            else no_reasons(draws)
        )
        for part, count, own in zip([summary, *summary["groups"]], counts, reasons, strict=True):
            moves = count.moves.figures(len(count.costs))
            part |= {"approval_rate": count.approval, "moves": moves, "reasons": own}
            if count is not self._all:
                ratio = intervals.ratio(count.approval, counts[1].approval)
                # The reference group's own ratio is 1 whatever the draw.
                own_ends = {"low": None, "high": None} if count is counts[1] else {}
                part["adverse_impact_ratio"] = ratio | own_ends

    def _cases(self, folder: Folder) -> list[Json]:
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
                "result": stated_result(folder, position),
            }
            for position in map(int, pick(weights, CASES).chosen if weights else ())  # type: ignore[arg-type]
        ]
