"""Rules that keep each group of one-hot columns valid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.problem.features import Category, Feature
from cfsolve.problem.rules import BoundRule, Test
from cfsolve.spec import Spec, find_label
from cfsolve.tables.groups import one_hot_groups


@dataclass(frozen=True)
class GroupRule(BoundRule):
    """side · (the flags that are on - 1) ≥ 0. It is a fact of the data, and no limit to loosen."""

    side: int

    def applies(self, features: Sequence[Feature], row: Floats) -> bool:
        """A row need not mend a group: with no flag on, it may have a level that the data lacks."""
        return self.holds(row) and super().applies(features, row)

    def holds(self, row: Floats) -> bool:
        return bool(self.side * (row[list(self.reads)].sum() - 1) >= 0)


def group_rules(spec: Spec, features: Sequence[Feature], data: Floats) -> Iterator[GroupRule]:
    """For the groups in which some column may change, whether or not the model reads it."""
    first = np.nan_to_num(data[0])
    if not any(feature.free and first[feature.index] in (0, 1) for feature in features):
        return
    flags = np.where(np.isnan(data), 0.0, data)  # a join leaves gaps in a whole group
    names = [feature.name for feature in features]
    freed = {find_label(name, names) for name in spec.independent}
    for group in one_hot_groups([feature.column for feature in features], flags):
        members = [features[j] for j in group if j not in freed]
        if len(members) < 2 or not any(feature.free for feature in members):
            continue
        reads = tuple(feature.index for feature in members)
        listed = ", ".join(str(feature.name) for feature in members)
        some = Test({feature.index: _part(feature) for feature in members}, Fraction(1))
        several = Test(some.parts, Fraction(1), strict=True)
        yield GroupRule(f"at most one of {listed}", reads, ((several.opposite(),),), -1)
        if data[:, reads].any(axis=1).all():  # a gap counts as on
            yield GroupRule(f"at least one of {listed}", reads, ((some,),), 1)


def _part(flag: Feature) -> Fraction | tuple[Fraction, ...]:
    return tuple(map(Fraction, flag.values.tolist())) if isinstance(flag, Category) else Fraction(1)
