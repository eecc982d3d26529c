"""The explanations to pick from, as one matrix of weights that are all for one class."""

from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cfsolve.errors import DataError, UsageError
from cfsolve.lime.explanation import Explanation, ImageExplanation

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Weights = Explanation | pd.Series | Mapping[Hashable, float]
type Explanations = Mapping[Any, Weights] | Iterable[Explanation] | pd.DataFrame

NO_SHARED_FEATURES = (
    "A pick needs features that explanations share, and images have none: segment 3 of one image "
    "has nothing to do with segment 3 of another. If yours do mean the same in every image, pass "
    "{id: explanation.weights}."
)


def align_classes(explanations: list[Explanation]) -> list[Explanation]:
    """Where both of two classes occur, turn all to the second, which no order of them affects."""
    if len({each.quantity for each in explanations}) == 1:
        return explanations
    return [each.toward_second_class() for each in explanations]


def weight_matrix(
    explanations: Explanations,
) -> tuple[list[Hashable], pd.Index, csr_array, list[Explanation]]:
    """The ids, the features, W as a sparse matrix, and the explanations behind its rows, if any.

    A gap is a weight of 0.
    """
    from scipy.sparse import csr_array

    explained: list[Explanation] = []
    try:
        if isinstance(explanations, pd.DataFrame):
            ids, features = explanations.index.tolist(), explanations.columns
            weights = csr_array(explanations.to_numpy(dtype=float, na_value=0.0))
        else:
            ids, given = _identified(explanations)
            explained = _of_one_quantity(given)
            features, parts = _stack(ids, explained or given)
            weights = csr_array(parts, shape=(len(ids), len(features)))
    except (TypeError, ValueError) as fault:
        raise DataError(
            f"Cannot read the weights ({fault}). Give a dict from ids to explanations or to Series "
            "of numbers, a list of explanations, or a DataFrame of numbers."
        ) from fault
    if not ids:
        raise DataError("There are no explanations to pick from. Give at least one.")
    if len(set(ids)) < len(ids):
        repeated, count = Counter(ids).most_common(1)[0]
        raise DataError(f"{count} explanations have the id {repeated!r}. Give each its own.")
    if np.isinf(weights.data).any():
        raise DataError("A weight is infinite. Give finite numbers.")
    weights.data[np.isnan(weights.data)] = 0
    weights.sum_duplicates()
    weights.eliminate_zeros()
    return ids, features, weights, explained


def _identified(explanations: Any) -> tuple[list[Hashable], list[Weights]]:
    if isinstance(explanations, Mapping | pd.Series):
        return list(explanations.keys()), [each for _, each in explanations.items()]
    given = list(explanations)
    own = [each.id if isinstance(each, Explanation) else None for each in given]
    return [place if key is None else key for place, key in enumerate(own)], given


def _of_one_quantity(given: list[Weights]) -> list[Explanation]:
    """The explanations, with weights that can stand side by side; none if all are plain."""
    explained = [each for each in given if isinstance(each, Explanation)]
    if any(isinstance(each, ImageExplanation) for each in explained):
        raise UsageError(NO_SHARED_FEATURES)
    if 0 < len(explained) < len(given):
        raise UsageError(
            "Some of these are explanations and some are not, so their weights may be for "
            "different classes. Give only explanations, or only plain weights."
        )
    aligned = align_classes(explained)
    if len({each.quantity for each in aligned}) > 1:
        names = sorted({each.quantity for each in explained})
        listing = ", ".join(names[:5]) + ", ..." * (len(names) > 5)
        raise UsageError(
            f"The explanations are of different quantities ({listing}), so their weights cannot be "
            "compared. Explain one class of one model, with `explain_many(..., label=CLASS)`."
        )
    return aligned


def _stack(ids: list[Hashable], given: Sequence[Weights]) -> tuple[pd.Index, tuple[Any, Any, Any]]:
    """The features, and the three flat arrays of a CSR matrix."""
    numbers: dict[Hashable, int] = {}
    values, columns, ends = array("d"), array("q"), array("q", [0])
    for key, each in zip(ids, given, strict=True):
        if isinstance(each, Explanation):
            names = [term.feature for term in each.terms]
            values.extend([term.weight for term in each.terms])
        elif isinstance(each, pd.Series):
            names = each.index.tolist()
            values.extend(each.to_numpy(dtype=float, na_value=0.0).tolist())
        elif isinstance(each, Mapping):
            names = list(each)
            values.extend(each.values())
        else:
            raise TypeError(f"{key!r} is a {type(each).__name__}")
        columns.extend([numbers.setdefault(name, len(numbers)) for name in names])
        ends.append(len(columns))
    return index_of(list(numbers)), (np.array(values), np.array(columns), np.array(ends))


def index_of(labels: list[Hashable]) -> pd.Index:
    return pd.Index(labels, dtype=object, tupleize_cols=False).infer_objects()
