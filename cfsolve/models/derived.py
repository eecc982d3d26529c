"""A column that a model's own step computes from the raw ones, such as a ratio."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cfsolve.arrays import Floats
from cfsolve.expression import Expression

REACH = 1e30  # numbers are read this far, which is safely within float32
Beyond = Literal["same", "rejected", "unread"]


@dataclass(frozen=True, eq=False)
class Derived:
    """`beyond` is what the model makes of values below its Score's `low`, and above its `high`,
    an infinity included: the same as of that limit, an error, or something that was not read.
    """

    name: str
    expression: Expression  # whose columns are raw features
    levels: dict[int, Floats] = field(default_factory=dict)  # of categories: the numbers, then NaN
    takes_gap: bool = True
    beyond: tuple[Beyond, Beyond] = ("same", "same")

    def values(self, rows: Floats) -> Floats:
        given = {j: rows[:, j] for j in self.expression.columns()}
        for j, levels in self.levels.items():
            given[j] = levels[np.nan_to_num(given[j], nan=-1).astype(int)]
        return self.expression(given)
