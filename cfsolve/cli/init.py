"""`cfsolve init`: a spec to start from, in which nothing may change yet."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cfsolve.cli import options
from cfsolve.cli.inputs import open_data, open_model
from cfsolve.display.names import exact
from cfsolve.errors import UsageError
from cfsolve.files import write_file

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.models import Model

_SPEC = """\
# What may change, and what is wanted. See docs/spec.md.
version: 1

{target}

# Uncomment each feature that a person can really change. The others stay as they are.
# Each `step`, `values` and `special` is a suggestion from the data.
#   numbers:    {{direction: up, max_change: 10%, step: 50, min: 0, max: 9000, special: [-9]}}
#               {{values: [36, 60]}} if only these exist; {{min_change: 500}} for no small moves
#   categories: {{order: [low, middle, high], direction: up}} or {{transitions: {{rent: [own]}}}}
#   knock-on:   {{follows: {{years_employed: 1}}}} or {{formula: "round(100 * debt / income, 1)"}}
#   effort:     {{weight: 2}} makes a change count double
# A `formula` below was found in the data. Its column moves along with those that it names.
features:
{features}

# rules:
#   - loan <= 5 * income
# max_changes: 3
"""
_INPUTS_NOTE = """\
# The model keeps no column names, so it reads these by position. They are the data's first
# columns: check that they are the ones it was fitted on, in that order."""
_LABELS_SHOWN = 12
_CODES_OF_COUNTS, _SMALL_COUNT = (96, 97, 98, 99), 30  # as credit bureaus use in small counts
_PLAINLY_WANTED = ("good", "approve", "approved", "accept", "accepted")


def init(
    data: options.DataPath,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help=options.MODEL_HELP)
    ] = None,
    out: Annotated[Path | None, Option(metavar="YAML", help="Write to this new file.")] = None,
    trust_pickle: options.TrustPickle = False,
    missing: options.Missing = None,
) -> None:
    """Print a commented spec to start from."""
    from cfsolve.tables.files import read_table

    if out is not None and out.exists():
        raise UsageError(f"{out} already exists. Remove it, or name another file.")
    if model is None and missing is not None:
        raise UsageError("--missing is a setting of the model. Give --model, or leave it out.")
    if model is None:
        text = _starter(read_table(data), None, positional=False)
    else:
        text = _starter_for(open_model(model, trust_pickle, missing), data)
    if out is None:
        print(text, end="")
    else:
        write_file(out, text)


def _starter_for(estimator: Any, data: Path) -> str:
    from cfsolve.models import Model
    from cfsolve.models.expected import Expected
    from cfsolve.tables.files import read_table

    expected, inputs = Expected(estimator), None
    if not expected.names and expected.width is not None:
        # The model has no names. Guess that its columns come first, and say so in the spec.
        inputs = read_table(data).columns.tolist()[: expected.width]
    table = open_data(data, estimator, inputs)
    return _starter(table, Model(estimator, table, inputs=inputs), positional=inputs is not None)


def _starter(table: pd.DataFrame, model: Model | None, positional: bool) -> str:
    columns: list[tuple[pd.Series, Sequence[Any] | None]]
    if model is None:
        columns = [(values, None) for _, values in table.items()]
    else:
        columns = [(table[column.name], column.levels) for column in model.schema.columns]
    inputs = [values.name for values, _ in columns]
    encoded = {values.name for values, levels in columns if levels is not None}
    tied, names = _tied_lines(table, inputs, encoded)
    columns += [(table[name], None) for name in names[len(inputs) :]]
    entries = [
        f"  {tied.get(name) or f'# {_yaml(name)}: {{{_moves(*column)}}}'}"
        for name, column in zip(names, columns, strict=True)
    ]
    width = min(max(map(len, entries)), 44)
    features = [
        f"{entry:<{width}}  # {_summary(values, levels)}"
        for entry, (values, levels) in zip(entries, columns, strict=True)
    ]
    target = _target(model)
    if positional:
        target += f"\n\n{_INPUTS_NOTE}\ninputs: [{', '.join(map(_yaml, inputs))}]"
    return _SPEC.format(target=target, features="\n".join(features))


def _target(model: Model | None) -> str:
    if model is None or model.is_function:
        return (
            "# Fill in the wanted class. For a regressor, write {at_least: y} or {at_most: y}.\n"
            "target: {class: }"
        )
    if model.classes is None:
        return "# The wanted prediction: at_least, at_most or both.\ntarget: {at_least: }"
    # Unless its name says which class is wanted, a guess could advise people how to default.
    wanted = next((_yaml(c) for c in model.classes if str(c).lower() in _PLAINLY_WANTED), "")
    classes = ", ".join(map(_yaml, model.classes))
    return (
        f"# The wanted class, one of: {classes}. Add `at_least: 0.6` to ask for a probability.\n"
        f"target: {{class: {wanted}}}"
    )


def _summary(values: pd.Series, levels: Sequence[Any] | None) -> str:
    from cfsolve.problem.scales import default_scale
    from cfsolve.tables.column import holds_numbers

    present = values.dropna()
    gaps = f"; {len(values) - len(present):,} missing" if len(present) < len(values) else ""
    if present.empty:
        return "no values"
    if levels is not None or not holds_numbers(values):
        labels = sorted(set(map(exact, present)))
        more = f", and {len(labels) - _LABELS_SHOWN:,} more" if len(labels) > _LABELS_SHOWN else ""
        return ", ".join(_yaml(label[:60]) for label in labels[:_LABELS_SHOWN]) + more + gaps
    numbers = present[present.abs() < float("inf")].to_numpy(dtype=float)
    scale, _ = default_scale(numbers)
    span = f"{present.min():.10g} to {present.max():.10g}"
    return f"{span}; scale {exact(float(f'{scale:.4g}'))}{gaps}"


def _moves(values: pd.Series, levels: Sequence[Any] | None) -> str:
    """The keys that keep a number to moves that a person could act on."""
    import numpy as np

    from cfsolve.problem.relations.sample import look_like_codes
    from cfsolve.problem.scales import codes_apart, few_values, round_step
    from cfsolve.tables.column import holds_numbers

    if levels is not None or not holds_numbers(values):
        return ""
    present = values.dropna()
    present = present[present.abs() < float("inf")]
    if present.nunique() < 2:
        return ""
    numbers = present.astype(str).to_numpy(dtype=float)  # by text, so that a float32 0.1 is 0.1
    is_suspect, is_high = look_like_codes(numbers[None])[0], np.isin(numbers, _CODES_OF_COUNTS)
    if numbers[~is_high].max(initial=0) <= _SMALL_COUNT:
        is_suspect |= is_high
    codes = codes_apart(numbers, np.unique(numbers[is_suspect]))
    numbers = numbers[~np.isin(numbers, codes)]
    listed = few_values(numbers)
    moves = f"values: {_list(listed)}" if listed else f"step: {round_step(numbers):f}"
    return f"{moves}, special: {_list(codes)}" if codes else moves


def _list(numbers: list[float]) -> str:
    return f"[{', '.join(f'{each:.15g}' for each in numbers)}]"


def _yaml(value: Any) -> str:
    from cfsolve.spec.writing import yaml_text

    return yaml_text(value)


def _tied_lines(
    table: pd.DataFrame, inputs: list[Any], encoded: set[Any]
) -> tuple[dict[Any, str], list[Any]]:
    """The entries that formulas need; and the columns, which now include their arguments."""
    from cfsolve.problem.relations import Sample, find_relations
    from cfsolve.problem.relations.choice import reached
    from cfsolve.problem.tied import needed_entries
    from cfsolve.spec.writing import feature_line

    found = find_relations(Sample(table, {}), skipped=encoded)
    read = reached(inputs, {each.name: each.arguments for each in found})
    lines = {
        name: feature_line(name, formula, special, fixed=not formula)
        for name, (formula, special) in needed_entries([r for r in found if r.name in read]).items()
    }
    return lines, [*inputs, *(name for name in table.columns if name in read - set(inputs))]
