import copy
import json
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

from cfsolve import SpecError
from cfsolve.spec import Amount, FeatureSpec, find_label, limits, load_spec

SPECS = Path(__file__).parents[2] / "specs"
HEAD = "target: {class: good}\nfeatures:\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "spec.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_spec(path)

    return read


@pytest.mark.parametrize("name", ["demo", "german_credit", "heloc", "rent"])
def test_the_shipped_specs_survive_json_and_pickle(name):
    spec = load_spec(SPECS / f"{name}.yaml")
    again = load_spec(json.loads(json.dumps(spec.to_dict())))
    assert (again.features, again.rules, again.target) == (spec.features, spec.rules, spec.target)
    assert pickle.loads(pickle.dumps(spec)) == spec


def test_scalars_mean_what_their_writer_meant(read):
    spec = read(
        "target: {class: NO, at_least: 60%}\n"
        "features:\n"
        "  доход: {max_change: 10 %, step: 0.10, min: 010, max: 1e3, direction: Up}\n"
        "  2024: {order: [no, 010, 1.10, 12:30, 2024-01-02, null], fixed: yes}\n"
        "  free:\n"
    )
    income = spec.features["доход"]
    assert (spec.target.label, spec.target.at_least) == ("NO", 0.6)
    assert income.max_change == Amount(Decimal(10), percent=True)
    assert (income.step, income.min, income.max) == (Decimal("0.1"), 10, 1000)
    assert income.direction == "up"
    assert spec.features["2024"].order == ("no", "010", "1.10", "12:30", "2024-01-02", "null")
    assert spec.features["2024"].fixed is True
    assert spec.features["free"] == FeatureSpec()


def test_a_dict_keeps_its_labels_and_is_not_changed():
    given = {"target": {"class": 0}, "features": {3: {"step": 0.1, "order": [False, True]}}}
    before = copy.deepcopy(given)
    spec = load_spec(given)
    assert spec.features[3].step == Decimal("0.1")
    assert spec.features[3].order == (False, True)
    assert spec.to_dict()["target"] == {"class": 0}
    assert given == before


def test_layout_does_not_matter_but_content_does(read):
    plain = read(HEAD + "  a: {step: 5, weight: 1}\n  b: {step: 5}\nrules: [a <= 2 * b]")
    fancy = read(
        "# A comment\r\nrules:\r\n- a<=2*b\r\ntarget:\r\n  class: 'good'\r\n"
        "features:\r\n  a: &s\r\n    step: 5.0\r\n  b: {<<: *s}\r\n".encode("utf-16")
    )
    assert fancy.to_dict() == plain.to_dict()
    assert plain != read(HEAD + "  a: {step: 5}\n  b: {step: 6}\nrules: [a <= 2 * b]")


def test_a_copy_keeps_the_lines(read):
    spec = read(HEAD + "  a:\n    step: 1\nrules:\n- a <= 1").model_copy(update={"max_changes": 2})
    assert str(spec.error(("features", "a", "step"), "No.")).endswith(
        "spec.yaml, line 4, features.a.step: No."
    )
    assert "line 6, rules[0]" in str(spec.error(("rules", 0), "No."))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEAD + "  a: {directon: up}", r"line 3, features.a.directon.*Did you mean 'direction'"),
        (HEAD + "  a: {}\nmax_change: 2", r"line 4.*Did you mean 'max_changes'"),
        (HEAD + "  a: {direction: upp}", r"Did you mean 'up'"),
        (HEAD + "  a: {}\n  a: {}", r"line 4.*duplicate.*line 3"),
        (HEAD + "  a: {max: 20,000}", r"line 3.*A comma ends a value"),
        (HEAD + "  a:\n    max: 1,5", r"line 4.*point for decimals"),
        (HEAD + "  a: {min: 5, max: 1}", r"min \(5\) is above max \(1\)"),
        (HEAD + "  a: {max: }", r"features.a.max.*no value"),
        (HEAD + "  a: {weight: -1}", r"weight: Expected 0 or more"),
        (HEAD + "  a: {step: 0}", r"step: Expected a number above 0"),
        (HEAD + "  a: {max: .nan}", r"Expected a number"),
        (HEAD + "  a: {max: 1e999999999}", r"digits"),
        (HEAD + "  a: {order: [x, y, x]}", r"order\[2\].*twice"),
        (HEAD + "  a: {order: [x, y], max_change: 10%}", r"counts levels"),
        (HEAD + "  a: {follows: {b: 1}}\n  b: {follows: {a: 1}}", r"follows '.' follows"),
        (HEAD + "  a: {follows: b}", r"such as \{tenure: 1\}"),
        (HEAD + "  a: {order: [<5, >50K]}", r"line 3, column 19.*quotes"),
        (HEAD + "\ta: {}", r"line 3.*Indent with spaces"),
        (HEAD + "  a: !!python/object/apply:print [1]", r"line 3.*tag"),
        (HEAD + "  - a", r"line 2, features: Expected `all`"),
        (HEAD + "  # a: {}", r"line 2, features.*uncomment"),
        (HEAD + "  a: {}\nmax_changes: 1.5", r"whole number"),
        (HEAD + "  a: {}\nversion: 2", r"reads version 1"),
        (HEAD + "  a: {}\n---\n" + HEAD, r"single document"),
        ("target: {}\nfeatures: all", r"line 1, target: The target is empty"),
        ("target: {class: a, at_least: 60}\nfeatures: all", r"between 0 and 1"),
        ("target: {at_least: 2, at_most: 1}\nfeatures: all", r"above at_most"),
        ("", r"empty"),
        ("just words", r"key: value"),
        ((HEAD + "  é: {}").encode("cp1252"), r"line 3.*UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_place(read, text, words):
    with pytest.raises(SpecError, match=rf"spec\.yaml.*{words}"):
        read(text)


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(28))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * (limits.FILE_BYTES + 1), "at most 1,000,000 bytes"),
        ("[" * 100_000, "nests more than"),
        ("a: &a [*a]", "nests more than"),
        ("a: &a {<<: *a}", "nests more than"),
        (ALIASES, "fewer aliases"),
        (HEAD + "  a:\nrules: [" + "a<1," * 1001 + "]", "1,001 rules"),
    ],
    ids=["size", "nesting", "circle", "merge circle", "aliases", "rules"],
)
def test_a_spec_past_a_limit_is_refused(read, text, words):
    with pytest.raises(SpecError, match=words):
        read(text)


@pytest.mark.parametrize(
    ("label", "levels", "place"),
    [
        ("yes", ["no", "yes"], 1),
        ("NO", ["no", "NO"], 1),
        ("No", ["no", "NO"], None),
        ("010", ["10", "010"], 1),
        ("010", [8, 10], 1),
        ("1.10", ["1.1"], None),
        ("1", np.array([0.0, 1.0]), 1),
        (1, ["0", "1"], 1),
        ("true", [False, True], 1),
        ("true", [0, 1], 1),
        ("yes", [False, True], 1),
        ("yes", [0, 1], None),
        (False, ["yes", "no"], 1),
        ("Sa\u0303o  Paulo ", ["Rio", "São Paulo"], 1),
        ("sNaN", [1], None),
    ],
)
def test_find_label(label, levels, place):
    assert find_label(label, levels) == place


@pytest.mark.parametrize(
    "target", [{"at_least": "+10%"}, {"at_most": "90 %"}, {"class": 1, "at_least": "+5%"}]
)
def test_only_a_probability_is_a_percentage(target):
    with pytest.raises(SpecError, match=r"target\.at_.*plain number"):
        load_spec({"target": target, "features": "all"})
    chance = load_spec({"target": {"class": 0, "at_least": "60%"}, "features": "all"})
    assert chance.target.at_least == 0.6
