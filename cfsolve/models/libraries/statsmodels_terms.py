"""The terms of a statsmodels formula: which columns each reads, and its shape in that column."""

import ast
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.errors import ModelError
from cfsolve.models.parts import refusal
from cfsolve.models.steps import EVEN, FUNCTIONS, Move, around, raised
from cfsolve.tables.containers import backend_of, from_backend


class FormulaTerms:
    """From the raw columns to the design matrix, without its intercept."""

    level = 1.0

    def __init__(self, results: Any) -> None:
        self._results, data = results, results.model.data
        self._design = design = getattr(data, "model_spec", None) or data.design_info
        self._by_patsy = hasattr(design, "factor_infos")
        frame = getattr(data, "frame", None)  # None after remove_data
        if self._by_patsy:
            names = [name for factor in design.factor_infos for name in _names(_parsed(factor))]
        else:
            names = sorted(map(str, design.required_variables))
        self.feature_names_in_ = [n for n in dict.fromkeys(names) if frame is None or n in frame]
        if not self.feature_names_in_:
            raise ModelError("The formula reads no column of a table. Fit it with `data=`.")
        columns = list(design.column_names)
        self.constant = columns.index("Intercept") if "Intercept" in columns else None

    def given(self, table: Any) -> pd.DataFrame:
        """What the model's own `predict` takes. It puts rows with gaps back by their index."""
        return (from_backend(table) if backend_of(table) else table).reset_index(drop=True)

    def transform(self, table: Any) -> Floats:
        matrix = self._results._transform_predict_exog(self.given(table))[0]
        return matrix if self.constant is None else np.delete(matrix, self.constant, axis=1)

    def moves(self) -> list[Move]:
        model, moves = self._results.model, []
        if not self._by_patsy:
            raise refusal(model, "only formulas that patsy has evaluated are read")
        for term, place in self._design.term_slices.items():
            names = {name for factor in term.factors for name in _names(_parsed(factor))}
            names = names.intersection(self.feature_names_in_)
            if len(names) > 1:
                raise refusal(model, f"its term {term.name()} mixes columns")
            if not term.factors:
                continue
            info = self._design.factor_infos[term.factors[0]]
            move = _move(info, names) if len(names) == len(term.factors) == 1 else None
            if move is None:
                raise refusal(model, f"it is not known where its term {term.name()} turns or jumps")
            move = replace(move, source=self.feature_names_in_.index(names.pop()))
            moves += [move] * (place.stop - place.start)
        return moves


def _parsed(factor: Any) -> ast.expr:
    return ast.parse(factor.code, mode="eval").body


def _column(node: ast.AST) -> str | None:
    """The name in `income`, or in `Q("net income")`."""
    match node:
        case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
            return name
    return None


def _names(node: ast.AST) -> list[str]:
    """The names that may be columns, which are all but those of functions, np and contrasts."""
    if (name := _column(node)) is not None:
        return [] if name in ("np", "Treatment", "Sum", "Diff", "Helmert", "Poly") else [name]
    called = node.func if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None
    return [n for child in ast.iter_child_nodes(node) if child is not called for n in _names(child)]


def _number(node: ast.AST) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -value
    return None


def _move(info: Any, names: set[str]) -> Move | None:
    """The shape of a factor that reads the one column in `names`."""
    node, shapes = _parsed(info.factor), _Shapes(info.state["eval_env"].namespace, names)
    while isinstance(node, ast.Call) and shapes.called(node) in ("C", "I") and node.args:
        node = node.args[0]
    match node:
        case ast.Compare(left, [_], [right]) if _column(left) in names:
            if (edge := _number(right)) is not None:
                return Move(0, "step", edges=around([edge]))
            is_label = isinstance(right, ast.Constant) and isinstance(right.value, str)
            return Move(0, "encode") if is_label else None
    if info.type == "categorical":
        return Move(0, "encode", labels=list(info.categories)) if _column(node) in names else None
    if _column(node) in names:
        return Move(0, "copy")
    move = shapes.of(node)
    return move and replace(move, shape="curve", slope=1.0, offset=0.0)


class _Shapes:
    """Follows arithmetic with numbers, and monotone functions, from a column outward."""

    def __init__(self, namespace: Any, names: set[str]) -> None:
        self._namespace, self._names = namespace, names

    def called(self, node: ast.Call) -> Any:
        """A NumPy function, or the name of one of patsy's. The user may have their own `log`."""
        match node.func:
            case ast.Attribute(ast.Name(module), name) if self._namespace.get(module) is np:
                return getattr(np, name, None)
            case ast.Name(name):
                found = self._namespace.get(name)
                if getattr(found, "__module__", "").startswith("patsy."):
                    return name
                return found if isinstance(found, np.ufunc) else None
        return None

    def of(self, node: ast.AST) -> Move | None:
        if _column(node) in self._names:
            return Move(0, "affine")
        match node:
            case ast.UnaryOp(ast.USub(), inner):
                return _scaled(self.of(inner), -1, 0)
            case ast.BinOp(left, operator, right) if (value := _number(right)) is not None:
                return self._operated(self.of(left), operator, value)
            case ast.BinOp(left, operator, right) if (value := _number(left)) is not None:
                if isinstance(operator, ast.Sub):
                    return _scaled(self.of(right), -1, value)
                commutes = isinstance(operator, ast.Add | ast.Mult)
                return self._operated(self.of(right), operator, value) if commutes else None
            case ast.Call(_, [first, *others], []):
                return self._applied(self.called(node), self.of(first), [*map(_number, others)])
        return None

    def _operated(self, inner: Move | None, operator: ast.operator, value: float) -> Move | None:
        match operator:
            case ast.Add() | ast.Sub():
                return _scaled(inner, 1, value if isinstance(operator, ast.Add) else -value)
            case ast.Mult() | ast.Div() if value:
                return _scaled(inner, value if isinstance(operator, ast.Mult) else 1 / value, 0)
            case ast.Pow():
                return _composed(raised(value), inner)
        return None

    def _applied(self, function: Any, inner: Move | None, others: list[Any]) -> Move | None:
        if function == "I":
            return inner
        if None in others:
            return None
        if function in ("center", "standardize", "scale", np.minimum, np.maximum, np.clip):
            return _composed(Move(0, "curve"), inner)
        if function is np.power and len(others) == 1:
            return _composed(raised(others[0]), inner)
        if function not in FUNCTIONS or others:
            return None
        edges = [0.0] if function in EVEN else []
        return _composed(Move(0, "curve", edges=edges, limits=FUNCTIONS[function]), inner)


def _scaled(inner: Move | None, factor: float, shift: float) -> Move | None:
    return inner and replace(
        inner, slope=inner.slope * factor, offset=inner.offset * factor + shift
    )


def _composed(outer: Move | None, inner: Move | None) -> Move | None:
    """The outer function's turns and limits can be taken back only through a straight line."""
    if outer is None or inner is None:
        return None
    if inner.shape != "affine":
        return None if len(outer.edges) or np.isfinite(outer.limits).any() else inner
    if (inner.slope, inner.offset) == (1, 0):
        return outer
    ends = (np.array(outer.limits) - inner.offset) / inner.slope
    # An open end, such as that of a logarithm, must stay open once the line is rounded.
    room = abs(inner.offset / inner.slope) * 2.0**-23 * (np.array(outer.limits) != 0)
    low, high = sorted(ends + np.sign(inner.slope) * room * [1, -1])
    edges = [(edge - inner.offset) / inner.slope for edge in outer.edges]
    return Move(0, "curve", edges=edges, limits=(low, high))
