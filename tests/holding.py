"""Which plans hold, by brute force, from the definition. It shares no code with cfsolve."""

import numpy as np
import pandas as pd

from tests.formulas import RAW


def holds(plans, points):
    """For each plan, whether no failing point lies in its region.

    Both tables have `met`, and `moves`: for each feature the signed size of its move, or the label
    of a category that has no order.
    """

    def goes_on_to(move, other):
        if isinstance(move, str) or isinstance(other, str) or not move:
            return move == other
        return other / move >= 1

    failing = points.moves[~points.met].tolist()
    return [
        bool(met) and not any(all(map(goes_on_to, moves, other, strict=True)) for other in failing)
        for moves, met in zip(plans.moves, plans.met, strict=True)
    ]


def _unruled(spec):
    return {key: value for key, value in spec.items() if key not in ("rules", "max_changes")}


def _with_moves(oracle):
    def move(name, new):
        old, order = oracle.old[name], oracle.entries[name].get("order")
        if not oracle._apart(name, old, new):
            return 0
        if name not in oracle.categories:
            return float(new) - float(str(old))
        return order.index(new) - order.index(old) if order else f"to {new}"

    moves = [[move(name, row[name]) for name in oracle.drivers] for row in oracle.rows]
    return oracle.table.assign(moves=pd.Series(moves, dtype=object))


def holding_oracle(small, spec=None):
    """The oracle of a `Small`, in which only the plans that hold count as meeting the target."""
    spec = spec or small.spec
    oracle = small.oracle_for(spec)
    everything = oracle if _unruled(spec) == spec else small.oracle_for(_unruled(spec))
    oracle.table["met"] = np.array(holds(_with_moves(oracle), _with_moves(everything)), bool)
    return oracle


def holding_plans(case):
    """The same for a problem with formulas, as `case.plans()` gives them."""
    old = case.row.iloc[0][RAW].to_numpy()
    plans, points = (
        each.assign(moves=pd.Series([*np.nan_to_num(each[RAW] - old).tolist()], each.index, object))
        for each in (case.plans(), case.plans(_unruled(case.spec)))
    )
    return plans.assign(met=np.array(holds(plans, points), bool))
