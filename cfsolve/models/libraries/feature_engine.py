"""feature-engine's transformers, which change the columns in `variables_` and keep the others."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.models.libraries.adapter import Adapter, SomeLabels
from cfsolve.models.parts import kind, refusal
from cfsolve.models.reading import last_float64
from cfsolve.models.steps import Move, above, below, moves_of, power_limits, raised

Changer = Callable[[Any, Any], Move]  # what a step makes of the column with this name
_SAME = Move(0, "copy")


def _binned(step: Any, name: Any) -> Move:
    bins = step.binner_dict_[name]
    if hasattr(bins, "best_estimator_"):
        tree = bins.best_estimator_.tree_
        return Move(0, "step", edges=last_float64(tree.threshold[tree.feature >= 0]).tolist())
    ends = np.asarray(bins, dtype=float)  # each bin holds its upper end
    return Move(0, "step", edges=ends[1:-1].tolist(), limits=(ends[0], ends[-1]))


def _capped(step: Any, name: Any) -> Move:
    low, high = step.left_tail_caps_.get(name, -np.inf), step.right_tail_caps_.get(name, np.inf)
    caps = float(low), float(max(low, high))  # the lower cap is applied last
    return Move(0, "curve", edges=[*filter(np.isfinite, caps)], caps=caps)


def _shifted_log(step: Any, name: Any) -> Move:
    shift = step.C_[name] if isinstance(step.C_, dict) else step.C_
    return Move(0, "curve", limits=(above(-shift), np.inf))


def _power(method: str) -> Changer:
    return lambda step, name: Move(0, "curve", limits=power_limits(method, step.lambda_dict_[name]))


def _normalized(step: Any, name: Any) -> Move:
    return Move(0, "affine", 1 / step.range_[name], -step.mean_[name] / step.range_[name])


def _pole(step: Any, name: Any) -> Move:
    if (move := raised(getattr(step, "exp", -1))) is None:
        raise refusal(step, f"it divides by {name!r}, which has no value at 0")
    return move


def _encoded(step: Any, name: Any) -> Move:
    return Move(0, "encode", labels=list(step.encoder_dict_[name]))


def _lumped(step: Any, name: Any) -> Move:
    return Move(0, "encode", labels=SomeLabels(step.encoder_dict_[name]))


_IN_PLACE: list[tuple[Changer, str]] = [
    (lambda *_: _SAME, "MeanMedianImputer ArbitraryNumberImputer EndTailImputer"),
    (lambda *_: _SAME, "CategoricalImputer"),
    (_capped, "Winsorizer ArbitraryOutlierCapper"),
    (lambda *_: Move(0, "curve"), "ArcSinhTransformer"),
    (_encoded, "WoEEncoder MeanEncoder OrdinalEncoder CountFrequencyEncoder DecisionTreeEncoder"),
    (_lumped, "RareLabelEncoder"),
    (_binned, "EqualFrequencyDiscretiser EqualWidthDiscretiser GeometricWidthDiscretiser"),
    (_binned, "ArbitraryDiscretiser DecisionTreeDiscretiser"),
    (lambda *_: Move(0, "curve", limits=(above(0), np.inf)), "LogTransformer"),
    (lambda *_: Move(0, "curve", limits=(0.0, 1.0)), "ArcsinTransformer"),
    (_shifted_log, "LogCpTransformer"),
    (_pole, "PowerTransformer ReciprocalTransformer"),
    (_power("box-cox"), "BoxCoxTransformer"),
    (_power("yeo-johnson"), "YeoJohnsonTransformer"),
    (_normalized, "MeanNormalizationScaler"),
]
_CHANGERS = {name: changer for changer, names in _IN_PLACE for name in names.split()}
_SELECTORS = (
    "DropFeatures DropConstantFeatures DropDuplicateFeatures DropCorrelatedFeatures MRMR "
    "DropHighPSIFeatures SmartCorrelatedSelection SelectByShuffling SelectByInformationValue "
    "SelectBySingleFeaturePerformance RecursiveFeatureAddition RecursiveFeatureElimination "
    "SelectByTargetMeanPerformance ProbeFeatureSelection"
)
Outputs = list[tuple[Any, Move]]  # for each column that comes out, the name of its source


def _kept(step: Any, dropped: Any = ()) -> Outputs:
    return [(name, _SAME) for name in step.feature_names_in_ if name not in dropped]


def _in_place(step: Any) -> Outputs:
    change = _CHANGERS[type(step).__name__]
    outputs = [(n, change(step, n) if n in step.variables_ else same) for n, same in _kept(step)]
    if getattr(step, "add_indicators", False):  # a Winsorizer's, of the values beyond each cap
        for name in step.variables_:
            if step.tail != "right":
                outputs.append((name, _beyond(step.left_tail_caps_[name], below)))
            if step.tail != "left":
                outputs.append((name, _beyond(step.right_tail_caps_[name], np.asarray)))
    return outputs


def _beyond(cap: float, last: Callable[[Any], Any]) -> Move:
    return Move(0, "step", edges=last([cap, float(np.float32(cap))]))


def _one_hot(step: Any) -> Outputs:
    moves = {name: _lumped(step, name) for name in step.variables_}
    added = [(name, move) for name, move in moves.items() for _ in move.labels or ()]
    return _kept(step, step.variables_) + added


def _wrapped(step: Any) -> Outputs:
    """A scikit-learn transformer on some of the columns."""
    inner, names = step.transformer_, step.variables_
    outputs = [(names[move.source], move) for move in moves_of(inner, len(names))]
    if kind(inner) in ("sklearn.OneHotEncoder", "sklearn.PolynomialFeatures"):
        return _kept(step, names) + outputs
    if hasattr(step, "features_to_drop_"):
        return _kept(step, step.features_to_drop_)
    changed = dict(outputs)
    return [(name, changed.get(name, same)) for name, same in _kept(step)]


_STEPS: dict[str, Callable[[Any], Outputs]] = {
    **dict.fromkeys(_CHANGERS, _in_place),
    **dict.fromkeys(_SELECTORS.split(), lambda step: _kept(step, step.features_to_drop_)),
    "AddMissingIndicator": lambda s: _kept(s) + [(name, Move(0, "step")) for name in s.variables_],
    "OneHotEncoder": _one_hot,
    "SklearnTransformerWrapper": _wrapped,
}


class FeatureEngine(Adapter):
    package = "feature_engine"
    trusted = rf"[a-z_.]+\.({'|'.join(_STEPS)} | MathFeatures | RelativeFeatures | Pipeline)"

    def moves(self, step: Any, width: int) -> list[Move]:
        outputs = _STEPS.get(kind(step).removeprefix("feature_engine."))
        if outputs is None or not kind(step).startswith("feature_engine."):
            return super().moves(step, width)
        places = {name: i for i, name in enumerate(step.feature_names_in_)}
        return [replace(move, source=places[name]) for name, move in outputs(step)]
