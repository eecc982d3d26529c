"""What one step puts out, as expressions of its input columns, held against the real step."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.expression import Expression, column
from cfsolve.models.parts import kind
from cfsolve.models.reading import numbers
from cfsolve.models.signals import Stage, start
from cfsolve.models.tracing.functions import each_cell
from cfsolve.models.tracing.modules import with_stand_ins
from cfsolve.models.tracing.own import CREATORS
from cfsolve.models.tracing.recorder import Recorder
from cfsolve.models.tracing.values import LABEL, NUMERIC, UntraceableError, Value

ROWS = 3  # of a traced table: enough to show a step that looks across rows
PROBES = 400


def dtypes_of_columns(table: Any) -> list[str]:
    if not isinstance(table, pd.DataFrame | np.ndarray):
        raise UntraceableError(f"is given a {type(table).__name__}, not a pandas or NumPy table")
    frame = pd.DataFrame(table, dtype=object if getattr(table, "dtype", 0) == "O" else None)
    return [str(each) if each.kind in "biuf" else LABEL for each in frame.dtypes]


def traced_outputs(step: Any, sample: Any, handed_on: Stage = start) -> list[Value]:
    """The step's output columns, for a table like `sample`. A column is known by its place."""
    step = copy.deepcopy(step)
    function, state = _function_of(step, sample), repr(vars(step))
    outputs, again = (_called(lambda table: function(handed_on(table)), sample) for _ in range(2))
    if repr(vars(step)) != state:
        raise UntraceableError("keeps state from one call to the next")
    if repr(outputs) != repr(again):
        raise UntraceableError("gives another result on each call")
    return outputs


def _function_of(step: Any, sample: Any) -> Callable[[Recorder], Any]:
    """`transform`, without its library's checks of the input, which need the values."""
    if kind(step) == "sklearn.FunctionTransformer":
        function = partial(with_stand_ins(step.func), **step.kw_args or {})
        return (lambda table: function(table.to_numpy())) if step.validate else function
    if kind(step) in CREATORS:
        step._check_transform_input_and_state = lambda table: table[step.feature_names_in_]
        step._find_zeroes_in_reference = lambda table, name: (table[name] == 0, True)
    transform = type(step).transform
    if transform.__globals__["__name__"].startswith("sklearn."):  # the wrapper for `set_output`
        transform = inspect.unwrap(transform)
    return partial(with_stand_ins(transform), step)


def _called(function: Callable[[Recorder], Any], sample: Any) -> list[Value]:
    dtypes = dtypes_of_columns(sample)
    cells = np.empty((ROWS, len(dtypes)), dtype=object)
    for row, i in np.ndindex(cells.shape):
        cells[row, i] = Value(column(i), dtypes[i], row)
    names = sample.columns.tolist() if isinstance(sample, pd.DataFrame) else None
    try:
        result = each_cell(lambda x: x, function(Recorder(cells, names)))
    except UntraceableError:
        raise
    except Exception as error:  # whatever the user's code, or a library, makes of a Recorder
        if isinstance(error.__cause__, UntraceableError):
            raise error.__cause__ from None
        raise UntraceableError(f"cannot be followed through {_place(error)}") from error
    if result.ndim != 2 or len(result) != ROWS:
        raise UntraceableError("does not return a table with one row for each row")
    for (row, i), value in np.ndenumerate(result):
        if value.row not in (row, None):
            raise UntraceableError("looks across rows")
        if repr(value.expression) != repr(result[0, i].expression):
            raise UntraceableError("treats each row differently, by its place or at random")
    return list(result[0])


def _place(error: Exception) -> str:
    """The function of a library that the user's code had called, or else the error."""
    frames = inspect.getinnerframes(error.__traceback__, 0) if error.__traceback__ else []
    for each in frames:
        package = each.frame.f_globals.get("__name__", "").partition(".")[0]
        if package in ("pandas", "numpy", "sklearn", "scipy") and each.function.isidentifier():
            owner = each.frame.f_locals.get("self")
            return f"`{type(owner).__name__ if each.function == '__init__' else each.function}`"
    return f"this {type(error).__name__}: {str(error).partition(chr(10))[0][:100].rstrip('.')}"


def check_outputs(transform: Stage, sample: Any, outputs: list[Value]) -> None:
    """To the last bit, on data, zeros, gaps and each constant; in a large table and a small one."""
    places = [i for i, value in enumerate(outputs) if is_arithmetic(value)]
    dtypes = dtypes_of_columns(sample)
    numeric = [i for i, dtype in enumerate(dtypes) if dtype in NUMERIC]
    expressions = [outputs[i].expression for i in places]
    tables = [sample[:1], sample, *_probes(sample, dtypes, expressions)]
    for table in tables if places else ():
        try:
            real = numbers(transform(table.copy()), places)
        except ZeroDivisionError:  # Python's own division, where the record has an infinity
            raise UntraceableError("fails at a divisor of 0, and does not test for one") from None
        except Exception:  # a step may refuse what it was not made for
            continue
        given = dict(zip(numeric, numbers(table, numeric).T, strict=True))
        ours = np.column_stack([np.broadcast_to(e(given), len(table)) for e in expressions])
        if not np.array_equal(real, ours, equal_nan=True):
            raise UntraceableError("gives other values than its traced arithmetic does")


def is_arithmetic(value: Value) -> bool:
    is_copy = value.expression.op == "column"
    if value.dtype == LABEL or (is_copy and value.dtype not in NUMERIC):
        return False
    return all(each.op != LABEL for each in value.expression.walk())


def _probes(sample: Any, dtypes: list[str], expressions: list[Expression]) -> list[Any]:
    """A table of whole numbers in the sample's dtypes, and tables with fractions and with gaps."""
    random = np.random.default_rng(0)
    constants = [each.detail for e in expressions for each in e.walk() if each.op == "number"]
    odd: Floats = np.array([0.0, 0.0, 1.0, -1.0, *{x for x in constants if abs(x) < 1e6}])
    tables: list[Any] = []
    for others in (np.rint(odd), np.r_[odd, odd + 0.5], np.r_[odd, [np.nan] * len(odd)]):
        frame = pd.DataFrame(sample).iloc[random.integers(len(sample), size=PROBES)]
        frame = frame.reset_index(drop=True)
        for i in (i for i, dtype in enumerate(dtypes) if dtype in ("int64", "float64")):
            values = random.permutation(frame.iloc[:, i].to_numpy())
            mixed = np.where(random.random(PROBES) < 0.4, random.choice(others, PROBES), values)
            frame.isetitem(i, mixed if tables else mixed.astype(dtypes[i]))
        tables.append(frame if isinstance(sample, pd.DataFrame) else frame.to_numpy())
    return tables
