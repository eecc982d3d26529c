"""A points table from a CSV file or a workbook: a feature, a bin and its points on each line."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import DataError, ModelError
from cfsolve.models.scorecards.bins import Characteristic
from cfsolve.models.scorecards.points import PointsTable
from cfsolve.tables.convert import Converter
from cfsolve.tables.sources import read_chunks

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MOST_LINES = 100_000
_FEATURE = ("variable", "feature", "characteristic")
_BIN = ("bin", "attribute")
_HEADER = [*_FEATURE, *_BIN, "points", "count"]
_BASE = ("basepoints", "base points", "base_points", "base", "intercept")
_AS_PRINTED = (
    "The points are those of the table as printed: its bin edges may be rounded, and no value "
    "gets the points of a bin 'Special', since it lists no codes."
)


def load_points(path: Path) -> PointsTable:
    try:
        return _table(_lines(path))
    except (DataError, ModelError) as error:
        raise ModelError(f"The points table {path}: {error}") from None


def _text(cell: Any) -> str:
    """A workbook keeps the category 1 as the number 1.0."""
    return cell if isinstance(cell, str) else "" if pd.isna(cell) else str(cell).removesuffix(".0")


def _lines(path: Path) -> pd.DataFrame:
    """The columns feature, bin, points and count, by line of the file."""
    chunk = next(read_chunks(path, _HEADER, MOST_LINES + 1))
    converter = Converter(chunk, _HEADER)
    header = [str(name).casefold() for name in converter.header]
    places = [[j for j, n in enumerate(header) if n in ns] for ns in (_FEATURE, _BIN, ["points"])]
    if any(len(each) != 1 for each in places):
        raise ModelError(
            "It is not a model file without one column each named Variable (or Feature), Bin "
            "and Points."
        )
    if chunk.faults:
        raise ModelError(chunk.faults[min(chunk.faults)])
    if not 0 < len(chunk.cells) <= MOST_LINES:
        raise ModelError(f"It must have from 1 to {MOST_LINES:,} bins.")
    (feature,), (text,), (points,) = places
    lines = converter.raw.iloc[:, [feature, text]].map(_text).set_axis(["feature", "bin"], axis=1)
    for name, j in {"points": points, "count": [*header, "count"].index("count")}.items():
        lines[name] = np.nan
        if j < len(header):
            numbers = pd.to_numeric(converter.numbers(j)[0], errors="coerce")
            lines[name] = numbers.to_numpy(dtype=float, na_value=np.nan)
    names = lines.feature.str.strip()
    lines["feature"] = names.mask(names == "").ffill()  # merged cells
    lines["is_base"] = names.str.casefold().isin(_BASE) & lines.bin.str.strip().isin(["", "NA"])
    is_bad = ~np.isfinite(lines.points) | lines.feature.isna() | (lines.bin == "") & ~lines.is_base
    if is_bad.any():
        raise ModelError(f"Line {is_bad.idxmax()} needs a feature, a bin and a number of points.")
    return lines


def _table(lines: pd.DataFrame) -> PointsTable:
    base, lines = lines.points[lines.is_base], lines[~lines.is_base]
    if len(base) > 1 or lines.empty:
        raise ModelError("It needs some bins, and at most one line of base points.")
    groups = lines.groupby("feature", sort=False)
    features = [
        Characteristic.parse(str(name), list(zip(own.bin, own.points, strict=True)))
        for name, own in groups
    ]
    # Only optbinning writes these, whether or not a feature has special codes.
    unlisted = [bins for bins in features if bins.has_unlisted]
    is_optbinning = bool(unlisted) or lines.bin.str.startswith("(-inf, ").any()
    if is_optbinning and base.empty and (groups.points.min() == 0).all():
        raise ModelError(
            "Each feature starts at 0 points, so the base points seem to be missing. Add a line "
            "with the feature `basepoints`, no bin, and the Scorecard's intercept_ (or 0)."
        )
    _refuse_used(unlisted, lines, is_shifted=not base.empty)
    note = _AS_PRINTED if unlisted else _AS_PRINTED.partition(", and")[0] + "."
    return PointsTable(features, float(base.sum()), note if is_optbinning else "")


def _refuse_used(unlisted: list[Characteristic], lines: pd.DataFrame, is_shifted: bool) -> None:
    """A bin "Special" was in use if it counts rows, or has other points than the empty ones do."""
    special = lines[lines.bin.str.strip().str.casefold() == "special"]
    special = special[special.feature.isin([bins.name for bins in unlisted])]
    is_used = special["count"] > 0
    if special["count"].isna().all() and not is_shifted and len(special):
        is_used = (special.points - special.points.median()).abs() > 1  # rounding moves them by 1
    for bins in unlisted:
        if bins.name in special.feature[is_used].tolist():
            raise ModelError(bins.unlisted("Special"))
