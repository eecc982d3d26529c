"""LIME for tables: each column is in the row's own bin, or not.

A sample takes each column's value from the data, so it holds only values that really occur. The
samples do not depend on the row, which lets many rows share one set of the model's answers.
"""

import copy
import math
import os
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.errors import DataError
from cfsolve.lime.bins import Bin, Bins
from cfsolve.lime.explainer import Instance, LimeExplainer, LimeOptions, Neighborhood
from cfsolve.lime.explanation import TabularExplanation
from cfsolve.lime.outputs import LabeledModel, Output
from cfsolve.lime.sampling import LEVELS, sobol
from cfsolve.models import Model, as_frame, load_model
from cfsolve.models.new_labels import refused_rows
from cfsolve.models.retyping import misread_rows
from cfsolve.tables.groups import one_hot_groups
from cfsolve.tables.new_labels import NewLabels, by_column, with_codes
from cfsolve.tables.rows import as_rows, one_row

RARE = 0.02  # a bin with less of the data would hardly be drawn, so
BOOST = 0.125  # this share of the samples takes the row's own value instead

Boosts = tuple[tuple[int, float | None], ...]  # columns with the row's values; None for a gap


class TabularExplainer(LimeExplainer[TabularExplanation]):
    """Explains a model of tables by the conditions on a row that move its prediction.

    `model` is a fitted model, its file, or a function from a DataFrame to outputs. `inputs` names
    the columns that a function reads, if not all, and `classes` names its outputs. A sample's
    squared distance is the number of conditions that it breaks; `kernel_width` defaults to 1.06
    times the root of the number of columns.
    """

    def __init__(
        self,
        model: Any,
        data: Any,
        *,
        inputs: Sequence[Hashable] | None = None,
        classes: Sequence[Any] | None = None,
        kernel_width: float | None = None,
        batch_size: int = 8192,
    ) -> None:
        super().__init__(kernel_width, batch_size)
        if isinstance(model, str | os.PathLike):
            model = load_model(model)
        data = as_frame(model, data)
        if data.empty:
            raise DataError("The data has no rows. Give the table that the model was fitted on.")
        self._box = LabeledModel(Model(model, data, inputs=inputs, spares_frames=False), classes)
        self._box.model.refuse_if_in_doubt()
        self.schema, self._header = self._box.model.schema, data.columns.tolist()
        columns = self.schema.columns
        rows, _ = self.encode(data)
        self._bins = [Bins(column, rows[:, j]) for j, column in enumerate(columns)]

        # Evenly spaced quantiles stand for each column, one for each level of a Sobol coordinate.
        quantiles = ((np.arange(LEVELS) + 0.5) * len(rows) / LEVELS).astype(np.intp)
        self._pool = np.ascontiguousarray(np.sort(rows, axis=0)[quantiles].T)
        # A one-hot group is drawn whole, from one coordinate: that of its first column.
        leaders = np.arange(len(columns))
        for group in one_hot_groups(columns, rows):
            leaders[group] = group[0]
            flags = rows[:, group]
            self._pool[group] = flags[np.lexsort(flags.T)[quantiles]].T
        self._coordinates = np.unique(leaders, return_inverse=True)[1]

    def _one(self, instance: Any) -> Instance:
        [(key, row)] = self._many(one_row(instance, self._header, self.schema))
        return key if isinstance(instance, pd.DataFrame | pd.Series) else None, row

    def _many(self, instances: Any) -> list[Instance]:
        table = as_rows(instances, self._header, self.schema)
        pairs = zip(*self.encode(table), strict=True)
        return list(zip(table.index.tolist(), pairs, strict=True))

    def encode(self, table: pd.DataFrame) -> tuple[Floats, list[NewLabels]]:
        """The rows as numbers and each one's new labels, or an error that names a bad one."""
        rows, faults, found = self.schema.encode_new(table)
        faults |= refused_rows(self._box.model, rows, found)
        new = [{} if i in faults else found.get(i, {}) for i in range(len(rows))]
        wider, coded = self._with_labels(rows, new)
        model = wider._box.model
        faults = misread_rows(model.outputs, model.schema, table, coded) | faults
        if faults:
            first = min(faults)
            raise DataError(f"Row {table.index.tolist()[first]!r}: {faults[first]}")
        return rows, new

    def _with_labels(self, rows: Floats, new: list[NewLabels]) -> tuple[TabularExplainer, Floats]:
        """This explainer for rows with labels that the data lacks, and those rows in its codes."""
        if not any(new):
            return self, rows
        wider = copy.copy(self)
        wider._box = LabeledModel(self._box.model.with_labels(by_column(new)), self._box.classes)
        wider.schema = wider._box.model.schema
        return wider, with_codes(rows, new, wider.schema.columns)

    def _explain_all(
        self, instances: list[Instance], options: LimeOptions
    ) -> list[TabularExplanation]:
        rows, new = zip(*(row for _, row in instances), strict=True)
        wider, coded = self._with_labels(np.array(rows), list(new))
        return wider._explain_rows([key for key, _ in instances], coded, options)

    def _explain_rows(
        self, keys: list[Any], rows: Floats, options: LimeOptions
    ) -> list[TabularExplanation]:
        alike: dict[Boosts, list[int]] = defaultdict(list)
        bins = [self._bins_holding(row) for row in rows]
        for i, row in enumerate(rows):
            alike[self._boosts(row, bins[i])].append(i)
        explanations = {}
        for boosts, places in alike.items():
            samples = self._draw(rows[places[0]], boosts, options)
            outputs = self._box.ask(samples.T, self.schema.frame, self.batch_size)
            own_outputs, chosen = self._ask_about(rows[places], outputs[0], options.label)
            samples, outputs = samples[:, 1:], outputs[1:]
            for j, column in enumerate(self.schema.columns):
                if column.holds_dates:
                    samples[j] = self._bins[j].scaled(samples[j], column)
            for i, own, output in zip(places, own_outputs, chosen, strict=True):
                around = self._neighborhood(bins[i], samples, outputs, own)
                fields = self._fit(around, output, options.features)
                cells = zip(self.schema.columns, rows[i].tolist(), strict=True)
                values = {column.name: column.decode(cell) for column, cell in cells}
                explanations[i] = TabularExplanation(keys[i], **fields, values=values)
        return [explanations[i] for i in range(len(rows))]

    def _bins_holding(self, row: Floats) -> list[Bin]:
        return list(map(Bins.holding, self._bins, row.tolist(), self.schema.columns, strict=True))

    def _boosts(self, row: Floats, bins: list[Bin]) -> Boosts:
        rare = [j for j, held in enumerate(bins) if held.share < RARE]
        if not rare:
            return ()
        columns = np.flatnonzero(np.isin(self._coordinates, self._coordinates[rare])).tolist()
        return tuple((j, None if math.isnan(row[j]) else row[j]) for j in columns)

    def _draw(self, row: Floats, boosts: Boosts, options: LimeOptions) -> Floats:
        """Encoded samples, one row a column. The row leads, to save it a call to the model."""
        points = sobol(options.neighbors, int(self._coordinates.max()) + 1, options.seed)
        samples = np.empty((len(row), 1 + options.neighbors))
        samples[:, 0] = row
        for j, coordinate in enumerate(self._coordinates.tolist()):
            # With "wrap", NumPy writes in place and checks no bounds.
            self._pool[j].take(points[coordinate], out=samples[j, 1:], mode="wrap")
        for j, _ in boosts:
            rescaled = (points[self._coordinates[j]] + 0.5 - BOOST * LEVELS) / (1 - BOOST)
            drawn = self._pool[j].take(rescaled.astype(np.intp))
            samples[j, 1:] = np.where(rescaled < 0, row[j], drawn)
        return samples

    def _ask_about(self, rows: Floats, first: Floats, label: Any) -> tuple[Floats, list[Output]]:
        """The rows' own outputs, of which the first row's are known, and which to explain."""
        outputs, chosen, frame = first[None], [], self.schema.frame
        if len(rows) > 1:
            outputs = np.vstack([first, self._box.ask(rows[1:], frame, self.batch_size)])
        for start in range(0, len(rows), self.batch_size):
            batch = slice(start, start + self.batch_size)
            chosen += self._box.choose(label, outputs[batch], partial(frame, rows[batch]))
        return outputs, chosen

    def _neighborhood(
        self, bins: list[Bin], samples: Floats, outputs: Floats, own_outputs: Floats
    ) -> Neighborhood:
        lows, highs, _, conditions = zip(*bins, strict=True)
        present = (samples >= np.array(lows)[:, None]) & (samples <= np.array(highs)[:, None])
        gaps = np.isnan(lows)
        present[gaps] = np.isnan(samples[gaps])
        return Neighborhood(
            features=self.schema.names,
            conditions=conditions,
            present=present.T,
            squared_distances=np.float64(len(bins)) - present.sum(axis=0, dtype=np.int16),
            width=0.75 * math.sqrt(2 * len(bins)),  # the lime package's kernel, in the paper's form
            outputs=outputs,
            own_outputs=own_outputs,
        )
