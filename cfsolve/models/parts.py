"""A fitted model, taken apart into its preprocessing steps, final estimator and wrappers."""

import sys
from dataclasses import dataclass, replace
from inspect import isfunction
from typing import Any

from cfsolve.errors import ModelError, UnreadableModelError

_PIPELINES = ("sklearn.Pipeline", "imblearn.Pipeline", "feature_engine.Pipeline")
_ENCODING = tuple(
    f"sklearn.{name}"
    for name in ("HistGradientBoosting", "DecisionTree", "ExtraTree", "RandomForest")
)


def kind(thing: Any) -> str:
    """The exact type as "package.Class". A subclass, which may predict otherwise, has its own."""
    cls = type(thing)
    if getattr(sys.modules.get(cls.__module__), cls.__name__, None) is not cls:
        return f"local.{cls.__name__}"
    return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


def refusal(thing: Any, reason: str) -> UnreadableModelError:
    return UnreadableModelError(f"{type(thing).__name__} cannot be read exactly: {reason}.")


def refuse_replaced_methods(model: Any) -> None:
    """After `model.predict_proba = ...`, a part's type no longer says what it computes."""
    waiting, seen = [model], set()
    while waiting:
        thing = waiting.pop()
        if isinstance(thing, list | tuple):
            waiting += (each for each in thing if not isinstance(each, str | int | float))
        elif id(thing) not in seen and (hasattr(type(thing), "fit") or hasattr(thing, "estimator")):
            seen.add(id(thing))
            for name, value in getattr(thing, "__dict__", {}).items():
                if callable(value) and isfunction(getattr(type(thing), name, None)):
                    raise refusal(thing, f"its method `{name}` has been replaced")
                if not isinstance(value, str | int | float | None):
                    waiting.append(value)


def binned_names(process: Any) -> list[str]:
    """The columns that optbinning's BinningProcess was fitted on."""
    if not hasattr(process, "_variable_names"):
        raise ModelError(
            "The BinningProcess was saved before optbinning 1.1, which cannot use it. Fit it "
            "again, or give the Scorecard's points table."
        )
    return process._variable_names


@dataclass(frozen=True)
class ScorecardBins:
    """A Scorecard's binning, with the Scorecard's own settings for gaps and special codes."""

    scorecard: Any

    @property
    def feature_names_in_(self) -> list[str]:
        return binned_names(self.scorecard.binning_process_)

    def transform(self, table: Any) -> Any:
        card = self.scorecard
        return card._transform(table, None, card._metric_special, card._metric_missing)


@dataclass(frozen=True)
class Parts:
    """Rows go through `steps` into `final`, whose outputs go through `wrappers`, in order."""

    final: Any
    steps: tuple[Any, ...] = ()
    wrappers: tuple[Any, ...] = ()

    @property
    def first(self) -> Any:
        return self.steps[0] if self.steps else self.final


def take_apart(model: Any) -> Parts:
    name = kind(model)
    if name in _PIPELINES:
        parts = take_apart(model.steps[-1][1])
        ahead = [each for step in _run_by(model, model.steps[:-1]) for each in flatten(step)]
        return replace(parts, steps=(*ahead, *parts.steps))
    if name.startswith("cfsolve.") and hasattr(model, "parts"):
        return model.parts
    if name == "optbinning.Scorecard":
        parts = take_apart(model.estimator_)
        return replace(parts, steps=(ScorecardBins(model), *parts.steps))
    if name == "sklearn.FrozenEstimator":
        return take_apart(model.estimator)
    if name.startswith("sklearn.") and name.endswith("SearchCV") and model.refit:
        return take_apart(model.best_estimator_)
    if name in ("sklearn.FixedThresholdClassifier", "sklearn.TunedThresholdClassifierCV"):
        inner = getattr(model, "estimator_", model.estimator)
    elif name == "sklearn.CalibratedClassifierCV" and len(model.calibrated_classifiers_) == 1:
        inner = model.calibrated_classifiers_[0].estimator
    elif name == "sklearn.TransformedTargetRegressor":
        inner = model.regressor_
    else:
        return Parts(model)
    parts = take_apart(inner)
    return replace(parts, wrappers=(*parts.wrappers, model))


def _run_by(pipeline: Any, steps: list[tuple[str, Any]]) -> list[Any]:
    """imbalanced-learn runs its samplers only while it fits."""
    skips = kind(pipeline) == "imblearn.Pipeline"
    return [step for _, step in steps if not (skips and hasattr(step, "fit_resample"))]


def flatten(step: Any) -> list[Any]:
    """A transformer as a list of steps, none of them a Pipeline."""
    if step is None or isinstance(step, str):  # "passthrough"
        return []
    if kind(step) in _PIPELINES:
        return [each for inner in _run_by(step, step.steps) for each in flatten(inner)]
    return flatten(step.estimator) if kind(step) == "sklearn.FrozenEstimator" else [step]


def own_encoder(final: Any) -> list[Any]:
    """The steps by which scikit-learn's trees encode native categories, which they move first."""
    is_own = kind(final).startswith(_ENCODING)
    return flatten(getattr(final, "_preprocessor", None)) if is_own else []


def members(parts: Parts) -> list[Parts]:
    """The models that a committee hands its rows to; for any other model, itself."""
    name = kind(parts.final)
    if name == "sklearn.CalibratedClassifierCV":
        inner = [each.estimator for each in parts.final.calibrated_classifiers_]
    elif name.startswith(("sklearn.Voting", "sklearn.OneVsRest")) or (
        name.startswith("sklearn.Stacking") and not parts.final.passthrough
    ):
        inner = parts.final.estimators_
    else:
        return [parts]
    found = [each for model in inner for each in members(take_apart(model))]
    return [replace(each, steps=(*parts.steps, *each.steps)) for each in found]
