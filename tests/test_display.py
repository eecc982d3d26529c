import io
import random
from dataclasses import replace

import pandas as pd
import pytest
from rich.console import Console

from cfsolve.display import csv_cell
from cfsolve.display.plots import plot_frontier
from cfsolve.display.wording import prediction_text
from cfsolve.result import Loosening, Plan, Result, Status, WhyNot

CHANGES = {"income": (101.337, 1234567.891), "years": (3, 5), "age": (31, 33), "home": ("a", "b")}
PLAN = Plan(CHANGES, ("age",), 1.5, 1.2, 0.61234567, True, 0.0, 1.5, None, pd.DataFrame)
RESULT = Result(Status.OPTIMAL, 7, "P(good) ≥ 0.6", "P(good)", "search", 0.25, (PLAN,), 1.5)


def test_a_plan_is_printed_exactly():
    assert str(RESULT).splitlines() == [
        "Row 7: optimal. No plan is cheaper.",
        "Target: P(good) ≥ 0.6. Now: P(good) = 0.25. Method: search.",
        "",
        "Plan",
        "  Feature   Now       New           Change",
        "  income    101.337   1234567.891   +1234466.554",
        "  years     3         5             +2",
        "  age       31        33            +2 (knock-on)",
        "  home      a         b",
        "  P(good): 0.25 → 0.6123. Cost: 1.5. Distance: 1.2.",
    ]


@pytest.mark.parametrize("render", [str, lambda answer: answer._repr_html_()])
def test_every_display_says_what_a_plan_fails_to_do(render):
    idle = replace(PLAN, changes={}, prediction=0.25, meets_target=False, miss=0.35)
    text = render(replace(RESULT, plans=(idle,), budget=0.0, message="Only one plan exists."))
    assert "changes nothing" in text
    assert "does not meet the target: it misses by 0.35" in text
    assert "Only one plan exists." in text


@pytest.mark.parametrize("render", [str, lambda answer: answer._repr_html_()])
def test_why_not_shows_the_closest_plan_and_each_loosening(render):
    near = replace(PLAN, prediction=0.599996, meets_target=False, miss=4e-6)
    loosening = Loosening(None, "max_changes", 3, 4, "4 changes would do", PLAN, smallest=False)
    result = replace(RESULT, status=Status.INFEASIBLE, plans=())
    text = render(WhyNot(result, near, (loosening,), complete=False))
    for words in ("No recourse", "0.599996", "4 changes would do (less may do)", "Not every limit"):
        assert words in text


def test_a_prediction_is_never_rounded_onto_or_across_an_edge():
    draw = random.Random(0)
    for edge in (0.6, 0.5, 0.12345, 3000, -2.5, 1e-7, 0, 123456.789):
        for _ in range(200):
            value = edge + draw.uniform(-1, 1) * 10 ** draw.randint(-17, 0)
            shown = float(prediction_text(value, f"prediction ≥ {edge:.15g}"))
            assert (shown < edge, shown > edge) == (value < edge, value > edge)
    assert prediction_text(0.500004, "class good") == "0.500004"


def test_hostile_text_stays_text():
    changes = {"<script>x</script>": ("[bold]a[/bold]", "\x1b[2J:smile:\n")}
    result = replace(RESULT, index="<b>", plans=(replace(PLAN, changes=changes),))
    html = result._repr_html_()
    assert "<script" not in html and "<b>" not in html and "&lt;script&gt;" in html
    console = Console(file=io.StringIO(), width=200)
    console.print(result)
    assert "[bold]a[/bold]   \\x1b[2J:smile:\\n" in console.file.getvalue()


def test_no_cell_is_a_formula():
    cells = ["=1+1", " @x", "-2+3", "\tx", "a=b", -2]
    assert list(map(csv_cell, cells)) == ["'=1+1", "' @x", "'-2+3", "\\tx", "a=b", -2]


def test_the_frontier_plot_holds_the_points_and_the_edge():
    frontier = pd.DataFrame(
        {
            "cost": [0, 1],
            "prediction": [0.2, 0.7],
            "meets_target": [False, True],
            "status": "optimal",
        }
    )
    frontier.attrs = {"quantity": r"P($\oops$)", "target": r"class $\oops$", "edges": [0.5]}
    figure = plot_frontier(frontier)
    figure.savefig(io.BytesIO())  # as mathematics, the label would not parse
    steps, edge = figure.axes[0].lines
    assert steps.get_xydata().tolist() == [[0, 0.2], [1, 0.7]]
    assert list(edge.get_ydata()) == [0.5, 0.5]
