"""Which rows of the data could be the nearest neighbor of a plan that beats a given cost."""

import numpy as np

from cfsolve.problem.actions import ActionSet


def neighbor_bounds(actions: ActionSet, base: float, limit: float) -> list[tuple[int, float]]:
    """(row, a lower bound on the cost of any plan counted against it), ascending, up to `limit`.

    No plan's cost without plausibility, call it e(x), is below `base`. So for any θ in [0, 1],

        e(x) + ρ · d(x, n)  ≥  θ · base + min over the grid of ((1 - θ) · e(x) + ρ · d(x, n)),

    and that minimum is taken one axis at a time.
    """
    domain, neighbors = actions.domain, actions.domain.neighbors
    rate, fee = domain.spec.plausibility, domain.spec.sparsity
    moving = [a for a, axis in enumerate(actions.axes) if axis.feature.index < domain.inputs]
    fixed = (
        rate
        * neighbors.distances(
            actions.row[None], skip=[*actions.indexes.tolist(), *actions.formulas.live]
        )[0]
    )
    rows = np.flatnonzero(actions.is_neighbor & (fixed <= limit))
    bounds = np.zeros(len(rows))
    # At 1 - θ = ρ / weight, moving toward a neighbor only just stops paying.
    weights = [axis.feature.weight for axis in actions.axes if axis.feature.weight > 0]
    shares = [
        min(1.0, rate / weight) for weight in (min(weights, default=1), max(weights, default=1))
    ]
    for share in dict.fromkeys([*shares, 0.0]):
        bound = (1 - share) * base + fixed[rows]
        for a in moving:
            axis, counted = actions.axes[a], bool(actions.counts[a])
            bound += neighbors.least_total(
                axis, share * axis.feature.weight, share * fee * counted, rate, rows
            )
        bounds = np.maximum(bounds, bound * (1 - 1e-12))
        rows, bounds = rows[bounds <= limit], bounds[bounds <= limit]
    # Rows that are equal pose the same problem.
    _, first = np.unique(
        np.nan_to_num(neighbors.columns[:, rows], nan=np.inf), axis=1, return_index=True
    )
    first = first[np.lexsort((first, bounds[first]))]
    return list(zip(rows[first].tolist(), bounds[first].tolist(), strict=True))
