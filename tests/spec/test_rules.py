import itertools
import operator
import random
from fractions import Fraction

import pytest

from cfsolve import SpecError
from cfsolve.spec import CategoryTest, Comparison, load_spec

OPS = {
    "<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt,
    "==": operator.eq, "!=": operator.ne,
}  # fmt: skip


def parse(text):
    return load_spec({"target": {"class": 1}, "features": "all", "rules": [text]}).rules[0]


@pytest.mark.parametrize(
    ("text", "atom"),
    [
        ("amount <= 12 * income", Comparison({"amount": 1, "income": -12}, "<=", 0)),
        ("a / 3 ≥ 10 % * (a - 1)", Comparison({"a": Fraction(7, 30)}, ">=", Fraction(-1, 10))),
        ("`debt / income` ≠ −1e3", Comparison({"debt / income": 1}, "!=", -1000)),
        ("आय > 收入", Comparison({"आय": 1, "收入": -1}, ">", 0)),
        ("NOT a = 010", Comparison({"a": 1}, "!=", 10)),
        ("“own” == housing", CategoryTest("housing", "in", ("own",))),
        ("'low' < savings", CategoryTest("savings", ">", ("low",))),
        ("phone != true", CategoryTest("phone", "not in", ("true",))),
        ('a not in [own, "b c", 01, -2]', CategoryTest("a", "not in", ("own", "b c", "01", "-2"))),
    ],
)  # fmt: skip
def test_one_atom(text, atom):
    assert parse(text).clauses == ((atom,),)


def test_an_implication_is_one_clause():
    assert parse('if housing == "own" then savings >= "moderate"').clauses == (
        (CategoryTest("housing", "not in", ("own",)), CategoryTest("savings", ">=", ("moderate",))),
    )


@pytest.mark.parametrize(
    ("text", "spot", "words"),
    [
        ("a * b <= 3", 2, "not linear"),
        ("3 >= a / (b + 1)", 7, "not linear"),
        ("a ** 2 <= 3", 3, "not linear"),
        ("abs(a) <= 3", 3, "no functions"),
        ("a / 0 <= 3", 2, "zero"),
        ("a <= 1,000", 6, "20000"),
        ("loan amount <= 3", 5, "backticks"),
        ("a <= 12b", 5, r"12 \* income"),
        ("if a > 1 b > 2", 9, "`then`"),
        ('a == "own', 5, "not closed"),
        ("a > 1 && b > 1", 6, "and, or, not"),
        ("a - a < 1", 6, "no feature"),
        ("a + b", 5, "comparison"),
        ("__import__('os').getcwd()", 10, "no functions"),
    ],
)
def test_a_fault_is_pointed_at(text, spot, words):
    with pytest.raises(SpecError, match=words) as caught:
        parse(text)
    assert str(caught.value).splitlines()[1:] == ["    " + text, "    " + " " * spot + "^"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a + " * 2000 + "b < 1", "5,000 characters"),
        ("(" * 2000 + "a < 1" + ")" * 2000, "deep"),
        ("not " * 1000 + "a < 1", "deep"),
        ("-" * 4000 + "a < 1", "deep"),
        ("if a < 1 then " * 300 + "a < 1", "deep"),
        (" or ".join(["a < 1 and b < 1"] * 100), "clauses"),
        ("a < 1e99999999", "digits"),
        ("a < " + "1e99 * " * 500 + "1", "digits"),
    ],
    ids=range(8),
)
def test_a_rule_past_a_limit_is_refused(text, words):
    with pytest.raises(SpecError, match=words):
        parse(text)


def random_condition(draw, depth):
    """The same condition as a rule and as Python."""
    if depth == 0:
        sums = [
            draw.choice(["a", "b + 1", "2 * (a - c)", "-c / 2", "a * 3 - b", "1"]) for _ in range(3)
        ]
        text = f"{sums[0]} + d {draw.choice(list(OPS))} {sums[1]}"
        text += f" {draw.choice(list(OPS))} {sums[2]} - d" * (draw.random() < 0.2)
        return text, text
    (x, python_x), (y, python_y) = (random_condition(draw, draw.randrange(depth)) for _ in "xy")
    return draw.choice(
        [
            (f"{x} and {y}", f"{python_x} and {python_y}"),
            (f"({x}) or {y}", f"({python_x}) or {python_y}"),
            (f"not ({x})", f"not ({python_x})"),
            (f"(if {x} then {y})", f"(not ({python_x}) or ({python_y}))"),
        ]
    )


def test_clauses_hold_exactly_where_python_says_so():
    draw = random.Random(0)
    points = [dict(zip("abcd", p, strict=True)) for p in itertools.product((-1, 0, 2), repeat=4)]
    for _ in range(100):
        text, python = random_condition(draw, 3)
        rule, code = parse(text), compile(python, "", "eval")
        assert parse(rule.text) == rule
        for point in points:
            holds = all(
                any(
                    OPS[a.op](sum(c * point[n] for n, c in a.terms.items()), a.bound)
                    for a in clause
                )
                for clause in rule.clauses
            )
            assert holds == eval(code, {}, point), (text, point)


def test_any_text_is_parsed_or_refused():
    draw = random.Random(1)
    pieces = [
        *"ab01.e%+-*/()[],<>=!`'\"_ \n\0≤“²٣",
        "if ",
        " then ",
        " and ",
        " not ",
        " in ",
        "true",
    ]
    parsed = 0
    for _ in range(4000):
        text = list(draw.choice(['if a <= 2 * b then c in ["x", 1]', "not (a - 1.5e3) / 2 > 5%"]))
        for _ in range(draw.randint(1, 3)):
            place = draw.randrange(len(text))
            text[place : place + draw.randint(0, 3)] = [draw.choice(pieces)]
        try:
            rule = parse("".join(text))
        except SpecError as error:
            assert str(error).endswith("^")
            continue
        assert parse(rule.text) == rule
        parsed += 1
    assert parsed > 100
