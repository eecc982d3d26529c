"""CatBoost's trees as lookups, where its statistics combine several features.

A statistic is a table in the export. Its key is a hash of some categories, and of whether some
other splits hold. So a tree is a function of a few features, which is worked out for each
combination of their values.
"""

from typing import Any

import numpy as np

from cfsolve.arrays import Bools, Floats, Ints
from cfsolve.models.parts import refusal
from cfsolve.models.reading import Lookup, last_float64

MIX = 0x4906BA494954CB65  # key = MIX · (key + MIX · part) for each part in turn, modulo 2⁶⁴

Values = dict[int, Floats]  # by column, each along an axis of its own


class Combinations:
    """A model's splits as tests of numbers, and of the hashes of categories."""

    def __init__(self, estimator: Any, export: dict[str, Any], statistics: dict[int, Any]) -> None:
        """`statistics` has the statistic behind each split's index."""
        info = export["features_info"]
        self.estimator, self.statistics = estimator, statistics
        self.numbers = {each["feature_index"]: each for each in info.get("float_features", ())}
        self.places = estimator.get_cat_feature_indices()
        self.counts = {name: _counts(each) for name, each in export["ctr_data"].items()}

    def lookup(self, tree: dict[str, Any], leaves: Floats) -> Lookup:
        splits, borders, categories = tree["splits"], dict[int, list[float]](), set[int]()
        for split in splits:
            statistic = self.statistics.get(split["split_index"])
            for part in statistic["elements"] if statistic else [split]:
                if "border" in part:
                    i = self.numbers[part["float_feature_index"]]["flat_feature_index"]
                    borders.setdefault(i, []).append(part["border"])
                else:
                    categories.add(self.places[part["cat_feature_index"]])
        edges: dict[int, Floats | None] = {i: _edge(np.unique(at)) for i, at in borders.items()}
        edges |= dict.fromkeys(sorted(categories))

        def table(values: list[Floats]) -> Floats:
            grid = dict(zip(edges, np.ix_(*values), strict=True))
            return leaves[sum(self._holds(each, grid) << bit for bit, each in enumerate(splits))]

        return Lookup(edges, table)

    def _holds(self, split: dict[str, Any], grid: Values) -> Bools:
        if split.get("split_type") == "OnlineCtr":
            statistic = self.statistics[split["split_index"]]
            return self._statistic(statistic, grid) > np.float32(split["border"])
        if "border" not in split:
            return grid[self.places[split["cat_feature_index"]]] == signed(split["value"])
        feature = self.numbers[split["float_feature_index"]]
        values = grid[feature["flat_feature_index"]]
        is_gap_high = feature["nan_value_treatment"] == "AsTrue"
        return np.where(np.isnan(values), is_gap_high, values > _edge(split["border"]))

    def _statistic(self, statistic: dict[str, Any], grid: Values) -> Any:
        """((hits + prior) / (total + prior) + shift) · scale, in float32 as CatBoost has it."""
        key: Any = np.zeros(1, dtype=np.uint64)
        for part in statistic["elements"]:
            if part["combination_element"] == "cat_feature_value":
                code: Any = np.nan_to_num(grid[self.places[part["cat_feature_index"]]])
            else:
                code = self._holds(part, grid)
            key = MIX * (key + MIX * code.astype(np.int64).astype(np.uint64))
        keys, counts, everything = self.counts[statistic["identifier"]]
        place = np.minimum(np.searchsorted(keys, key), len(keys) - 1)
        seen = np.where((keys[place] == key)[..., None], counts[place], 0)
        way, border = statistic["ctr_type"], statistic["target_border_idx"]
        if way == "Borders":
            hits, total = seen[..., border + 1 :].sum(axis=-1), seen.sum(axis=-1)
        elif way == "Buckets":
            hits, total = seen[..., border], seen.sum(axis=-1)
        elif way in ("Counter", "FeatureFreq"):
            hits, total = seen[..., 0], np.asarray(everything)
        else:
            raise refusal(self.estimator, f"it combines features in a statistic of type {way}")
        names = ("prior_numerator", "prior_denomerator", "shift", "scale")
        above, under, shift, scale = (np.float32(statistic[name]) for name in names)
        return ((np.float32(hits) + above) / (np.float32(total) + under) + shift) * scale


def _counts(table: dict[str, Any]) -> tuple[Any, Ints, int]:
    """A statistic's keys in order, the counts of each, and the count of all rows."""
    flat, stride = table["hash_map"], table["hash_stride"]
    keys = np.array([int(key) for key in flat[::stride]], dtype=np.uint64)
    counts = np.column_stack([flat[i::stride] for i in range(1, stride)])
    order = np.argsort(keys)
    return keys[order], counts[order], table["counter_denominator"]


def _edge(borders: Any) -> Floats:
    return last_float64(np.asarray(borders, dtype=np.float32))


def signed(hashed: int) -> int:
    return (hashed + 2**31) % 2**32 - 2**31
