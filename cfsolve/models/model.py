"""The real model, behind one calling convention."""

import copy
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats, Ints
from cfsolve.errors import CfsolveError, DataError, ModelError, ScoringError
from cfsolve.models.columns import fitted_columns
from cfsolve.models.files import load_model
from cfsolve.models.fitted import classes_of, fitted_parts, is_estimator
from cfsolve.models.inputs import Inputs
from cfsolve.models.libraries import adapter_of
from cfsolve.models.parts import kind
from cfsolve.models.quiet import NO_WARNINGS, private_copy, stand_in
from cfsolve.models.returned import as_numbers, in_columns, labeled_scores
from cfsolve.models.retyping import by_dtypes, is_uneven
from cfsolve.models.scorecards.points import PointsTable
from cfsolve.models.tracing.own import has_own_steps
from cfsolve.models.wrappers import cutoff_of
from cfsolve.tables.containers import CONTAINER, backend_of, from_backend, from_sparse, is_sparse
from cfsolve.tables.rows import as_array

NO_NUMBER = (
    "The model returned NaN or infinity. Check the row for a gap, or for a value that the model "
    "cannot take."
)


class Model:
    """A fitted estimator, bare booster, model file or function, with the columns that it reads.

    `known` says, for each column with levels, which of them the model knows. `cutoff` is the value
    of a binary classifier's second output at which its decision flips. `estimator` is a copy, where
    one can be made. `minded` are the columns whose dtype may change a prediction. A caller that
    uses no frame twice may turn off `spares_frames`, and save a copy of each.
    """

    def __init__(
        self,
        estimator: Any,
        data: pd.DataFrame,
        *,
        inputs: Sequence[Hashable] | None = None,
        traces: bool = True,
        spares_frames: bool = True,
    ) -> None:
        original = _loaded(estimator)
        estimator = adapter_of(original).restored(original, data)
        copied = private_copy(estimator)
        self.is_private = copied is not None
        self.estimator = estimator = estimator if copied is None else copied
        self._spares_frames = spares_frames
        self.is_function = not is_estimator(estimator)
        self.parts = fitted_parts(estimator)
        self.has_own_steps = traces and has_own_steps(self.parts)
        self.inputs = Inputs(self.parts, data, inputs, self.has_own_steps)
        self.schema, self.known = self.inputs.schema, self.inputs.known
        self.minded: Sequence[int] = [
            j for j, column in enumerate(self.schema.columns) if column.numpy_type.kind != "O"
        ]
        self._quiet = stand_in(estimator, self.parts)
        self._adapter = adapter_of(estimator)
        self.doubt = self._adapter.doubt(original, data, self.schema.names)
        self._is_bare = self._adapter.is_bare(estimator)
        self.classes = None if self.is_function else classes_of(estimator, self.parts)
        self.labels: tuple[Any, ...] | None = None  # those that a function gives with its scores
        self._places = {label: place for place, label in enumerate(self.classes or ())}
        # A Scorecard has every method, whether or not its estimator does.
        owner = self.parts.final if kind(estimator) == "optbinning.Scorecard" else estimator
        self.has_probabilities = self.classes is not None and (
            self._is_bare or hasattr(owner, "predict_proba")
        )
        self.note: str = estimator.note if isinstance(estimator, PointsTable) else ""
        self._has_margin = hasattr(owner, "decision_function")
        self.cutoff = cutoff_of(self.parts, self.classes, self.has_probabilities)

    def refuse_if_in_doubt(self) -> None:
        """For new answers. Those that are stored are checked against the file as it is."""
        if self.doubt:
            raise ModelError(self.doubt)

    def with_labels(self, labels: Mapping[int, Sequence[Any]]) -> Model:
        """This model for a table with more levels in some columns."""
        wider = copy.copy(self)
        wider.schema = self.schema.with_labels(labels)
        wider.known = tuple(
            np.pad(known, (0, len(labels[j]))) if known is not None and j in labels else known
            for j, known in enumerate(self.known)
        )
        return wider

    def outputs(self, frame: pd.DataFrame) -> Floats:
        """Class probabilities, or else decision values, or a prediction; as (n, columns)."""
        values = self.unchecked_outputs(frame)
        if not np.isfinite(values).all():
            raise ModelError(NO_NUMBER)
        return values

    def unchecked_outputs(self, frame: pd.DataFrame) -> Floats:
        """As `outputs`, but NaN and infinity pass."""
        if not len(frame):
            return np.empty((0, len(self.classes or (0,))))
        if is_uneven(frame):
            return by_dtypes(self.unchecked_outputs, frame, self.schema, self.minded)
        returned = self.call(self._respond, frame)
        if self.is_function and (scores := labeled_scores(returned)):
            returned, self.labels = in_columns(scores, self.labels)
        values = as_numbers(returned)
        shape = values.shape
        if values.ndim == 1:
            values = np.column_stack([-values, values]) if self.classes else values[:, None]
        width = values.shape[1:2] if self.is_function else (len(self.classes or (0,)),)
        if values.shape != (len(frame), *width) or values.ndim != 2 or not values.size:
            each = "one value for each class" if self.classes else "one prediction"
            raise ModelError(
                f"The model returned the shape {shape} for {len(frame)} rows. "
                f"It must return {each} for each row."
            )
        return values

    def decide(self, frame: pd.DataFrame) -> Ints:
        """The place in `classes` of the class that the model predicts for each row."""
        if self.classes is None or not len(frame) or self._is_bare:
            values = self.outputs(frame)
            if values.shape[1] == 1 or (self._is_bare and values.shape[1] == 2):
                return (values[:, -1] > 0.5).astype(np.int64)
            return values.argmax(axis=1)
        if is_uneven(frame):
            return by_dtypes(self.decide, frame, self.schema, self.minded)
        labels = np.ravel(self.call(self._quiet.predict, frame)).tolist()
        if len(labels) != len(frame) or not self._places.keys() >= set(labels):
            raise ModelError(f"The model's predict must return one of {self.classes} for each row.")
        return np.array([self._places[label] for label in labels], dtype=np.int64)

    def call(self, method: Callable[[Any], Any], frame: pd.DataFrame) -> Any:
        """Run some part of the model on a frame, quietly."""
        try:
            with NO_WARNINGS, np.errstate(all="ignore"):
                table = self.inputs.feed(frame)
                return method(self._disposable(table) if self.has_own_steps else table)
        except CfsolveError:
            raise
        except Exception as error:
            reason = str(error).strip().partition("\n")[0]
            raise ScoringError(f"The model failed with {type(error).__name__}: {reason}") from error

    def _respond(self, table: Any) -> Any:
        if self.is_function:
            return self.estimator(self._disposable(table))
        if self._is_bare:
            return self._adapter.bare_outputs(self.estimator, table, len(self.classes or ()))
        if self.classes is None:
            return self._quiet.predict(table)
        if self.has_probabilities:
            return self._quiet.predict_proba(table)
        if self._has_margin:
            return self._quiet.decision_function(table)
        # All that such a classifier tells is its decision: 1 for that class, -1 for the others.
        labels = np.ravel(self._quiet.predict(table)).astype(object)
        return np.where(labels[:, None] == np.array(self.classes, dtype=object), 1.0, -1.0)

    def _disposable(self, table: Any) -> Any:
        """A user's code may write into its argument. A polars or Arrow table is made anew."""
        return table.copy() if self._spares_frames and not backend_of(table) else table


def as_frame(estimator: Any, data: Any) -> pd.DataFrame:
    """Any table as a DataFrame. An array goes under the model's own column names if it has any."""
    if isinstance(data, pd.DataFrame):
        return data
    if backend := backend_of(data):
        table = from_backend(data)
        table.attrs[CONTAINER] = backend
        return table
    array = from_sparse(data) if is_sparse(data) else as_array(data)
    if array.ndim != 2:
        raise DataError(
            f"The data must be a DataFrame, or an array of rows and columns; this "
            f"{type(data).__name__} is neither."
        )
    names, _ = fitted_columns(fitted_parts(_loaded(estimator)))
    if names is not None and len(names) != array.shape[1]:
        raise DataError(
            f"The data has {array.shape[1]} columns, but the model was fitted on {len(names)}. "
            "Give exactly those, or a DataFrame with their names."
        )
    table = pd.DataFrame(array, columns=names).infer_objects()
    if is_sparse(data) or isinstance(data, np.ndarray):
        table.attrs[CONTAINER] = "sparse" if is_sparse(data) else "array"
    return table


def _loaded(estimator: Any) -> Any:
    estimator = load_model(estimator) if isinstance(estimator, str | os.PathLike) else estimator
    return adapter_of(estimator).as_estimator(estimator)
