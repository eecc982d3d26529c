"""What each transformer does to a column: one Move for every column that it puts out.

A Move gives only the shape of the function. Its values come from the real transformer.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from cfsolve.models.parts import binned_names, kind, refusal

TINY = float(np.finfo(np.float32).tiny)  # stays above 0 in a float32 column too
ANYWHERE = (-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Move:
    """An output column as a function of the input column at `source`.

    Each of `edges` is the last input of a piece. Within a piece the function is the input itself
    ("copy"), `slope · input + offset` ("affine"), monotone ("curve") or constant ("step"). A piece
    that holds a single value, and a gap, may go anywhere. "encode" reads the input as a category.
    """

    source: int
    shape: Literal["copy", "affine", "curve", "step", "encode"]
    slope: float = 1.0
    offset: float = 0.0
    edges: Sequence[float] = ()
    limits: tuple[float, float] = ANYWHERE  # the inputs that give a finite output
    labels: Sequence[Any] | None = None  # the categories that an encoder knows
    gaps: Sequence[Any] = ()  # the marker that an imputer fills, if it is None, NaN or pd.NA
    caps: tuple[float, float] | None = None  # a curve that is the input, clipped to these


def below(values: Any) -> Any:
    return np.nextafter(np.asarray(values, dtype=float), -np.inf)


def above(value: float) -> float:
    """A number just above this one, in float32 too."""
    return value + abs(value) * 2.0**-23 + TINY


def around(values: Sequence[float]) -> list[float]:
    """Edges that give each value a piece of its own, whether compared in float64 or float32."""
    both = [*values, *np.asarray(values, dtype=np.float32).tolist()]
    return [*both, *below(both)]


def _affine(slopes: Any, offsets: Any, width: int) -> list[Move]:
    pairs = np.broadcast_arrays(slopes, offsets, np.empty(width))[:2]
    return [Move(i, "affine", float(a), float(b)) for i, (a, b) in enumerate(np.transpose(pairs))]


def _standard(step: Any, width: int) -> list[Move]:
    scale = np.asarray(step.scale_ if step.with_std else 1.0, dtype=float)
    return _affine(1 / scale, -step.mean_ / scale if step.with_mean else 0.0, width)


def _robust(step: Any, width: int) -> list[Move]:
    scale = np.asarray(step.scale_ if step.with_scaling else 1.0, dtype=float)
    return _affine(1 / scale, -step.center_ / scale if step.with_centering else 0.0, width)


def _min_max(step: Any, width: int) -> list[Move]:
    return _monotone(step, width) if step.clip else _affine(step.scale_, step.min_, width)


def _max_abs(step: Any, width: int) -> list[Move]:
    if getattr(step, "clip", False):
        return _monotone(step, width)
    return _affine(1 / step.scale_.astype(float), 0.0, width)


def _monotone(step: Any, width: int) -> list[Move]:
    return [Move(i, "curve") for i in range(width)]


def power_limits(method: str, power: float, dtype: Any = float) -> tuple[float, float]:
    """The inputs for which a Box-Cox or Yeo-Johnson transform does not overflow."""
    overflow = np.log(np.finfo(dtype).max) * 0.95

    def reach(power: float) -> float:
        return float(np.exp(overflow / max(power, 1.0)))

    if method == "box-cox":
        return max(TINY, 1 / reach(-power)), reach(power)
    return 1 - reach(2 - power), reach(power) - 1


def _power(step: Any, width: int) -> list[Move]:
    limits = [power_limits(step.method, p, step.lambdas_.dtype) for p in step.lambdas_.tolist()]
    return [Move(i, "curve", limits=each) for i, each in enumerate(limits)]


def raised(power: float) -> Move | None:
    """The first column to a power. None for a whole power below 0, which has a pole inside."""
    reach = 1e36 ** (1 / max(abs(power), 1))
    if power % 1:
        return Move(0, "curve", limits=(0.0 if power > 0 else 1 / reach, reach))
    return Move(0, "curve", edges=[0.0], limits=(-reach, reach)) if power >= 0 else None


def _spline(step: Any, width: int) -> list[Move]:
    from scipy.interpolate import PPoly

    if step.extrapolation == "periodic":
        raise refusal(step, "a periodic spline turns without end")
    moves = []
    for i, spline in enumerate(step.bsplines_):
        knots = spline.t[spline.k : len(spline.t) - spline.k]
        bases = (PPoly.from_spline((spline.t, basis, spline.k)) for basis in spline.c.T)
        peaks = np.concatenate([basis.derivative().roots() for basis in bases])
        apart = np.abs(peaks[:, None] - knots).min(axis=1) > 1e-7 * np.ptp(knots)
        edges = [*knots, *below(knots), *peaks[apart]]
        limits = (knots[0], knots[-1]) if step.extrapolation == "error" else ANYWHERE
        moves += [Move(i, "curve", edges=edges, limits=limits)] * (step.n_features_out_ // width)
    return moves


def _polynomial(step: Any, width: int) -> list[Move]:
    if ((step.powers_ > 0).sum(axis=1) > 1).any():
        raise refusal(step, "it multiplies columns with each other")
    reach = 1e36 ** (1 / max(step.powers_.max(), 1))
    return [
        Move(int(powers.argmax()), "curve", edges=[0.0], limits=(-reach, reach))
        if powers.max() > 1
        else Move(int(powers.argmax()), "copy" if powers.any() else "step")
        for powers in step.powers_
    ]


# Elementwise NumPy functions, monotone on each side of 0, with the inputs that they accept.
FUNCTIONS: dict[Any, tuple[float, float]] = {
    **dict.fromkeys([np.log, np.log2, np.log10], (TINY, np.inf)),
    **dict.fromkeys([np.exp, np.expm1], (-np.inf, 709.0)),
    **dict.fromkeys([np.cbrt, np.arcsinh, np.arctan, np.tanh, np.negative], ANYWHERE),
    **dict.fromkeys([np.abs, np.fabs, np.square], ANYWHERE),
    np.exp2: (-np.inf, 1023.0),
    np.log1p: (-1 + 2.0**-24, np.inf),
    np.sinh: (-709.0, 709.0),
    np.sqrt: (0.0, np.inf),
}
EVEN = (np.abs, np.fabs, np.square)


def _function(step: Any, width: int) -> list[Move]:
    from sklearn.utils import check_array

    function, options = step.func, step.kw_args or {}
    checks = (
        getattr(getattr(function, "func", None), "__module__", "") == "sklearn.utils.validation"
    )
    if function is None or checks or (function in (np.asarray, np.array) and not options):
        return [Move(i, "copy") for i in range(width)]
    is_cast = function is check_array and options.get("dtype") is np.float32
    if function is np.clip or is_cast:
        return _monotone(step, width)
    if isinstance(function, np.ufunc) and function in FUNCTIONS and not options:
        edges = [0.0] if function in EVEN else []
        return [Move(i, "curve", edges=edges, limits=FUNCTIONS[function]) for i in range(width)]
    name = getattr(function, "__name__", type(function).__name__)
    raise refusal(step, f"its function {name} is not known to be monotone and elementwise")


def _marker_edges(step: Any) -> list[float]:
    marker = step.missing_values
    return [] if pd.isna(marker) or isinstance(marker, str) else around([marker])


def _imputer(step: Any, width: int) -> list[Move]:
    kept = [step.keep_empty_features or fill == fill for fill in step.statistics_.tolist()]
    gaps = [step.missing_values] if pd.isna(step.missing_values) else []
    moves = [Move(i, "copy", edges=_marker_edges(step), gaps=gaps) for i in range(width) if kept[i]]
    return moves + (_indicator(step.indicator_, width) if step.add_indicator else [])


def _indicator(step: Any, width: int) -> list[Move]:
    return [Move(i, "step", edges=_marker_edges(step)) for i in step.features_.tolist()]


def _encoder(step: Any, counts: Sequence[int]) -> list[Move]:
    moves = [Move(i, "encode", labels=list(known)) for i, known in enumerate(step.categories_)]
    return [move for move, count in zip(moves, counts, strict=True) for _ in range(count)]


def _target_encoder(step: Any, width: int) -> list[Move]:
    return _encoder(step, [len(step.encodings_) // width] * width)


def _words(step: Any, width: int) -> list[Move]:
    """Each text is a category, of which it takes any."""
    return [Move(0, "encode")] * len(step.vocabulary_)


def _bins(step: Any, width: int) -> list[Move]:
    moves = [Move(i, "step", edges=below(edges[1:-1])) for i, edges in enumerate(step.bin_edges_)]
    counts = [1] * width if step.encode == "ordinal" else step.n_bins_
    return [move for move, count in zip(moves, counts, strict=True) for _ in range(count)]


def _binarizer(step: Any, width: int) -> list[Move]:
    edges = [step.threshold, float(np.float32(step.threshold))]
    return [Move(i, "step", edges=edges) for i in range(width)]


def _selector(step: Any, width: int) -> list[Move]:
    return [Move(i, "copy") for i in step.get_support(indices=True).tolist()]


def _binning_process(step: Any, width: int) -> list[Move]:
    names, moves = binned_names(step), []
    for i in step.get_support(indices=True).tolist():
        binning = step.get_binned_variable(names[i])
        if not kind(binning).endswith("OptimalBinning"):
            raise refusal(binning, "its bins are not constant")
        special = binning.special_codes if binning.special_codes is not None else []
        if isinstance(special, dict):
            special = [code for codes in special.values() for code in np.ravel(codes).tolist()]
        if getattr(binning, "_dtype", "numerical") == "numerical":
            moves.append(Move(i, "step", edges=[*below(binning.splits), *around(special)]))
        else:
            labels = [label for group in binning.splits for label in group]
            moves.append(Move(i, "encode", labels=[*labels, *special]))
    return moves


_SELECTORS = (
    "GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest "
    "SelectPercentile SequentialFeatureSelector VarianceThreshold"
)

VECTORIZERS = ("sklearn.CountVectorizer", "sklearn.TfidfVectorizer")

STEPS: dict[str, Callable[[Any, int], list[Move]]] = {
    "sklearn.StandardScaler": _standard,
    "sklearn.RobustScaler": _robust,
    "sklearn.MinMaxScaler": _min_max,
    "sklearn.MaxAbsScaler": _max_abs,
    "sklearn.QuantileTransformer": _monotone,
    "sklearn.PowerTransformer": _power,
    "sklearn.SplineTransformer": _spline,
    "sklearn.PolynomialFeatures": _polynomial,
    "sklearn.FunctionTransformer": _function,
    "sklearn.SimpleImputer": _imputer,
    "sklearn.MissingIndicator": _indicator,
    "sklearn.OneHotEncoder": lambda step, width: _encoder(step, step._n_features_outs),
    "sklearn.OrdinalEncoder": lambda step, width: _encoder(step, [1] * width),
    "sklearn.TargetEncoder": _target_encoder,
    **dict.fromkeys(VECTORIZERS, _words),
    "sklearn.KBinsDiscretizer": _bins,
    "sklearn.Binarizer": _binarizer,
    **{f"sklearn.{name}": _selector for name in _SELECTORS.split()},
    "optbinning.BinningProcess": _binning_process,
    "cfsolve.ScorecardBins": lambda step, n: _binning_process(step.scorecard.binning_process_, n),
}


def moves_of(step: Any, width: int) -> list[Move]:
    """The moves of a transformer that is given `width` columns."""
    if kind(step) not in STEPS:
        raise refusal(step, "it is not known to transform each column on its own")
    return STEPS[kind(step)](step, width)
