"""The checker on small random forests, against a plain walk of the trees at every grid point."""

import itertools
import math
import tracemalloc
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from cfsolve.models.score import Trees
from cfsolve.problem.cells import Cells
from cfsolve.problem.forest import Forest
from cfsolve.problem.problem import Clause, Problem, Term
from cfsolve.proof import checker
from cfsolve.proof.boxes import Grid
from cfsolve.proof.checker import check_refutation
from cfsolve.proof.leaves import reachable_leaves
from cfsolve.proof.trees import BOUNDS
from cfsolve.proof.verdict import Flaw
from tests.effort import effort

SCORE_CELLS = 7


class Toy(NamedTuple):
    problem: Problem
    points: np.ndarray  # all that are allowed
    cells: np.ndarray  # each one's on each axis
    cost: np.ndarray
    sums: np.ndarray  # of the trees, by column


def random_cells(rng, unordered):
    """Position 0 is a cell of its own, as is each position of an unordered axis."""
    rows = []
    for axis, is_unordered in enumerate(unordered):
        low, high = -rng.integers(4), rng.integers(1, 5)
        ends = [k for k in range(low, high) if is_unordered or k in (-1, 0) or rng.random() < 0.7]
        read = np.sort(rng.integers(SCORE_CELLS, size=len(ends) + 1))
        for before, last, cell in zip([low - 1, *ends], [*ends, high], read, strict=True):
            rows.append((axis, before + 1, last, last == 0 or rng.random() < 0.9, cell))
    axis, first, last, allowed, read = np.array(rows).T
    start = axis.searchsorted(np.arange(len(unordered) + 1))
    return Cells(start, axis, first, last, allowed == 1, read)


def random_forest(rng, unordered):
    """Its last feature cannot move. Splits may contradict or repeat those above them."""
    nodes, features = [], len(unordered) + 1

    def grow(depth):
        at, feature = len(nodes), rng.integers(features)
        nodes.append([-1, 0, -1, -1, -1])
        if depth and rng.random() < 0.9:
            is_set = feature < len(unordered) and unordered[feature] and rng.random() < 0.7
            subset = at * SCORE_CELLS if is_set else -1
            nodes[at] = [
                feature,
                rng.integers(SCORE_CELLS),
                subset,
                grow(depth - 1),
                grow(depth - 1),
            ]
        return at

    roots = np.array([grow(rng.integers(1, 7)) for _ in range(rng.integers(1, 6))])
    feature, cut, subset, left, right = np.array(nodes).T
    values = rng.normal(size=(len(nodes), 2)).round(rng.choice([0, 9]))  # with ties, or without
    subsets, no_gaps = rng.random(len(nodes) * SCORE_CELLS) < 0.5, np.zeros(len(nodes), dtype=bool)
    return Forest(
        Trees(roots, feature, cut, no_gaps, subset, subsets, left, right, values),
        values,
        sizes=len(roots) * np.abs(values).max(axis=0),
        depth=7,
        axis_of=np.append(np.arange(len(unordered)), -1),
        row_cell=np.full(features, 3),
        row_gap=np.zeros(features, dtype=bool),
        unordered=unordered,
    )


def walk(trees, read):
    """The sum of the leaves that a row reaches."""
    total = 0.0
    for node in trees.roots:
        while trees.feature[node] >= 0:
            cell, subset = read[trees.feature[node]], trees.subset[node]
            is_left = trees.subsets[subset + cell] if subset >= 0 else cell <= trees.cut[node]
            node = trees.left[node] if is_left else trees.right[node]
        total = total + trees.value[node]
    return total


def random_toy(rng):
    """Some moves cost nothing, and on some axes the cheapest position is not 0."""
    unordered = rng.random(rng.integers(1, 5)) < 0.3
    cells, forest = random_cells(rng, unordered), random_forest(rng, unordered)
    slope = rng.choice([0, 0.3, 1], len(unordered))[cells.axis] * cells.sign
    uneven = rng.choice([0, 0, 1], len(unordered))[cells.axis] * rng.random(len(cells))
    cost = Term(uneven, slope)
    problem = Problem((), cells, forest, cost, cells.sign != 0, 0.0, None, None, None, ())
    choices = [
        [(c, k) for c in own if cells.allowed[c] for k in range(cells.first[c], cells.last[c] + 1)]
        for own in itertools.starmap(range, itertools.pairwise(cells.start))
    ]
    held, points = np.array(list(itertools.product(*choices))).transpose(2, 0, 1)
    sums = np.array([walk(forest.trees, [*read, 3]) for read in cells.score_cell[held]])
    return Toy(problem, points, held, (uneven[held] + slope[held] * points).sum(axis=1), sums)


def random_aim(rng, toy):
    axes = np.flatnonzero(rng.random(toy.points.shape[1]) < 0.8)
    return [[int(a), int(rng.choice([*range(-4, 6), -(2**53) + 1, 2**53 - 1]))] for a in axes]


@pytest.mark.parametrize("name", BOUNDS)
def test_the_trees_never_add_more_than_the_bound(name):
    points_seen = 0
    for seed in range(effort(150, 3000)):
        rng = np.random.default_rng(seed)
        toy, boxes = random_toy(rng), 6
        problem, axes = toy.problem, toy.points.shape[1]
        low, high = (
            rng.integers(-8, 2, (boxes, axes)) * 1.0,
            rng.integers(-1, 9, (boxes, axes)) * 1.0,
        )
        limit = rng.choice([*rng.choice(toy.cost, 5), 1e100], boxes)
        weights = rng.normal(size=(boxes, 2)).round(rng.choice([0, 9]))
        is_in = ((low[:, None] <= toy.points) & (toy.points <= high[:, None])).all(axis=2)
        is_in &= toy.cost <= limit[:, None]

        grid = Grid.of(problem, problem.matrix())
        if (hull := grid.hull(low, high, limit)) is None:
            assert not is_in.any()
            continue
        everything = grid.hull(low - 99, high + 99, np.array([1e100]))
        leaves = reachable_leaves(problem.forest, everything, problem.cells.score_cell)
        if seed % 3:  # the checker narrows them down in both of these ways
            leaves, grid = leaves.within(hull), grid[hull.span]
        elif seed % 2:
            grid = grid[hull.span]
            read_at = problem.cells.score_cell[grid.cell]
            leaves = reachable_leaves(problem.forest, hull[hull.span], read_at)
        has_points, view = grid.view(low, high, limit)
        assert has_points.tolist() == is_in.any(axis=1).tolist()
        if not has_points.any():
            continue
        aim = grid.start + rng.integers(grid.count, size=(has_points.sum(), axes))
        aim[rng.random(aim.shape) < 0.2] = -1
        bound = BOUNDS[name](problem.forest, leaves, weights[has_points], view, aim)
        for i, box in enumerate(np.flatnonzero(has_points)):
            by_cell = np.full(len(problem.cells), np.nan)
            by_cell[grid.cell] = np.where(view.usable[i], bound.by_cell[i], np.nan)
            most = bound.constant[i] + by_cell[toy.cells[is_in[box]]].sum(axis=1)
            real = toy.sums[is_in[box]] @ weights[box]
            assert (real <= most + 1e-12).all(), seed
            points_seen += len(real)
    assert points_seen > 10_000


def with_target(toy, limit, weights, at_least):
    """Row 1 asks for that much of the trees."""
    zeros = np.zeros(len(toy.problem.cells))
    target = Clause("target", (Term(zeros, zeros, -at_least, weights),))
    return replace(toy.problem, cost_limit=limit, clauses=(target,))


def forged_steps(rng, toy, limit, points):
    """Splits down to single points, each closed by the target's row under any hints."""
    if len(points) == 1:
        wider = rng.choice([-1e100, 0, limit / 2, limit, limit + rng.random(), 1e100])
        return [["limit", wider], ["aim", random_aim(rng, toy)], ["close", [[1, 1.0]]]]
    axis = rng.choice(np.flatnonzero(np.ptp(points, axis=0)))
    last = int(rng.integers(points[:, axis].min(), points[:, axis].max()))
    is_lower = points[:, axis] <= last
    lower, upper = (forged_steps(rng, toy, limit, points[i]) for i in (is_lower, ~is_lower))
    return [["split", int(axis), last, 0], *lower, *upper]


@pytest.mark.parametrize("name", BOUNDS)
def test_no_hints_refute_a_problem_that_has_a_solution(name, monkeypatch):
    """Only the best points meet the target. The same steps do refute one that is a hair higher."""
    for seed in range(effort(60, 1000)):
        rng = np.random.default_rng(seed)
        monkeypatch.setattr(checker, "TOGETHER", rng.choice([5_000, 10**6]))
        toy, weights = random_toy(rng), rng.normal(size=2)
        limit = rng.choice(toy.cost) + 1e-9
        best = (toy.sums @ weights)[toy.cost <= limit].max()
        solvable = with_target(toy, limit, weights, best - 1e-13)
        for count in 1, 1, 1, 3, 3, 10, 10:  # few splits leave large boxes, where the aim counts
            steps = forged_steps(rng, toy, limit, rng.permutation(toy.points)[:count])
            with pytest.raises(Flaw, match="does not rule out"):
                check_refutation(solvable, steps, name)

        steps = forged_steps(rng, toy, limit, toy.points)
        with pytest.raises(Flaw, match="does not rule out"):
            check_refutation(solvable, steps, name)
        steps = [["limit", min(step[1], limit)] if step[0] == "limit" else step for step in steps]
        too_high = with_target(toy, limit, weights, best + 1e-9)
        assert check_refutation(too_high, steps, name) == len(toy.points)


@pytest.mark.parametrize("name", BOUNDS)
def test_a_row_that_cannot_move_is_held_to_its_own_leaves(name):
    rng, none = np.random.default_rng(0), np.zeros(0, dtype=int)
    cells = Cells(np.zeros(1, dtype=int), none, none, none, none > 0, none)
    forest, close = random_forest(rng, none > 0), [["close", [[1, 1.0]]]]
    problem = Problem((), cells, forest, Term.of(none), none > 0, 0.0, None, None, None, ())
    toy, own = random_toy(rng)._replace(problem=problem), walk(forest.trees, [3]).sum()
    assert check_refutation(with_target(toy, 1.0, np.ones(2), own + 1e-9), close, name) == 1
    with pytest.raises(Flaw, match="does not rule out"):
        check_refutation(with_target(toy, 1.0, np.ones(2), own), close, name)


@pytest.mark.parametrize("aim", [[[9, 0]], [[2**31 - 1, 0]], [[0, 0]] * 9])
def test_an_aim_beyond_the_axes_is_a_flaw(aim):
    problem = with_target(random_toy(np.random.default_rng(0)), math.inf, np.ones(2), 1e3)
    assert check_refutation(problem, [["aim", [[0, 0]]], ["close", [[1, 1.0]]]]) == 1
    with pytest.raises(Flaw, match="names an axis"):
        check_refutation(problem, [["aim", aim], ["close", [[1, 1.0]]]])


def test_memory_does_not_grow_with_the_steps():
    """There are two hints for every box, and the limit leaves no leaf out."""
    rng = np.random.default_rng(0)
    toy = max((random_toy(rng) for _ in range(20)), key=lambda x: len(x.problem.forest.values))
    problem, close = with_target(toy, 1.0, np.ones(2), 1e3), ["close", [[1, 1.0]]]
    some = [["limit", 1e100], ["aim", random_aim(rng, toy)], ["split", 0, -99, 0], close]

    def peak(count):
        steps = [*some * count, close]
        tracemalloc.start()
        check_refutation(problem, steps)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(3 * checker.LISTED) < 1.5 * peak(checker.LISTED)
