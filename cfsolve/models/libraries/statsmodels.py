"""statsmodels' fitted results, by formula or by arrays, with scikit-learn's methods."""

import copy
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats, Ints
from cfsolve.errors import ModelError
from cfsolve.models import links
from cfsolve.models.libraries.adapter import Adapter
from cfsolve.models.libraries.own import WeightedSum
from cfsolve.models.libraries.statsmodels_terms import FormulaTerms
from cfsolve.models.parts import Parts, kind, refusal
from cfsolve.models.reading import numbers
from cfsolve.models.steps import Move

_BINARY = ("statsmodels.Logit", "statsmodels.Probit")
_MODELS = (*_BINARY, *(f"statsmodels.{name}" for name in ("GLM", "OLS", "WLS", "GLS", "Poisson")))
_MONOTONE = ("logit", "probit", "cloglog", "loglog", "cauchy", "log", "identity")


class Statsmodels(Adapter):
    package = "statsmodels"

    def as_estimator(self, model: Any) -> Any:
        if kind(model) in _MODELS:
            raise ModelError(
                f"The {type(model).__name__} is not fitted. Give what its fit method returns."
            )
        inner = getattr(model, "model", None)
        if not kind(model).startswith("statsmodels.") or kind(inner) not in _MODELS:
            return model
        if any(getattr(inner, name, None) is not None for name in ("offset", "exposure")):
            raise ModelError(
                f"The {type(inner).__name__} was fitted with an offset or exposure, and does not "
                "keep which column that was. Give a function that passes it to predict."
            )
        family = kind(getattr(inner, "family", None))
        is_binary = kind(inner) in _BINARY or family == "statsmodels.Binomial"
        return (BinaryRegression if is_binary else Regression)(model)


@dataclass(frozen=True)
class ArrayTerms:
    """The columns of a model that was fitted on arrays, without its constant."""

    feature_names_in_: list[str] | None
    n_features_in_: int
    constant: int | None  # its place
    level: float  # its value

    @classmethod
    def of(cls, model: Any) -> ArrayTerms:
        names = list(model.exog_names)
        # Any other column that happens not to vary is a feature like the rest.
        place = model.data.const_idx
        is_constant = place is not None and str(names[place]).casefold() in ("const", "intercept")
        place, level = int(place) if is_constant else None, 1.0
        if place is not None:
            del names[place]
            level = 1.0 if model.exog is None else float(model.exog[0, place])
        given = model.data.orig_exog  # None after remove_data
        is_made_up = not isinstance(given, pd.DataFrame | pd.Series) and all(
            re.fullmatch(r"x\d+", str(name)) for name in names
        )
        return cls(None if is_made_up else names, len(names), place, level)

    def transform(self, table: Any) -> Floats:
        return numbers(table, range(self.n_features_in_))

    def given(self, table: Any) -> Floats:
        """What the model's own `predict` takes."""
        values = self.transform(table)
        return values if self.constant is None else np.insert(values, self.constant, self.level, 1)

    def moves(self) -> list[Move]:
        return [Move(i, "copy") for i in range(self.n_features_in_)]


class Regression:
    def __init__(self, results: Any) -> None:
        # A deep copy would evaluate the formula again, away from the names that it uses.
        self.results = results = copy.copy(getattr(results, "_results", results))
        results.params = weights = np.array(results.params, dtype=float)
        has_formula = hasattr(results.model, "formula")
        self._terms = terms = FormulaTerms(results) if has_formula else ArrayTerms.of(results.model)
        constant = 0.0
        if terms.constant is not None:
            constant = float(weights[terms.constant]) * terms.level
            weights = np.delete(weights, terms.constant)
        unit = "log-odds" if _link_of(results.model) == "logit" else None
        self.parts = Parts(WeightedSum(weights, constant, self._response, unit), (terms,))

    def __deepcopy__(self, memo: Any) -> Regression:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.results,)

    def predict(self, table: Any) -> Any:
        return np.asarray(self.results.predict(self._terms.given(table)), dtype=float)

    def _response(self) -> links.Response:
        return replace(links.regression(self._mean()), precision=1e-14)

    def _mean(self) -> links.Function:
        model = self.results.model
        if (link := _link_of(model)) not in _MONOTONE:
            raise refusal(model, f"its link {link} is not known to be monotone everywhere")
        if hasattr(model, "family"):
            return model.family.fitted
        return np.exp if link == "log" else links.same if link == "identity" else model.cdf


class BinaryRegression(Regression):
    """Its `predict` is the probability of the second class."""

    @property
    def classes_(self) -> tuple[Any, Any]:
        """A formula makes two columns of a text or Boolean outcome. A GLM models the first."""
        names = self.results.model.endog_names
        found = [re.fullmatch(r".*?\[(.*)\]", str(n)) for n in names if isinstance(names, list)]
        labels = [{"True": True, "False": False}.get(x[1], x[1]) for x in found if x]
        return (labels[1], labels[0]) if len(labels) == 2 else (0, 1)

    def predict_proba(self, table: Any) -> Floats:
        return links.both_classes(super().predict(table)[:, None])

    def predict(self, table: Any) -> Ints:
        if np.isnan(chances := super().predict(table)).any():
            raise ValueError("it returned NaN, as it does for a gap")
        return np.array(self.classes_, dtype=object)[(chances > 0.5).astype(int)]

    def _response(self) -> links.Response:
        return replace(links.binary(self._mean()), precision=1e-14)


def _link_of(model: Any) -> str:
    if hasattr(model, "family"):
        return kind(model.family.link).removeprefix("statsmodels.").lower()
    name = type(model).__name__
    return {"Logit": "logit", "Probit": "probit", "Poisson": "log"}.get(name, "identity")
