"""optbinning. `parts.py` takes its Scorecard apart, and `steps.py` reads its bins."""

from typing import Any

from cfsolve.models.libraries.adapter import Adapter
from cfsolve.tables.column import plain


class OptBinning(Adapter):
    package = "optbinning"

    def columns(self, model: Any) -> tuple[list[Any] | None, int | None]:
        """A BinningProcess makes up names for an array, unless it is given `variable_names`."""
        if (names := getattr(model, "_variable_names", None)) is None:
            return super().columns(model)
        is_made_up = model.variable_names is None and names == [f"x{i}" for i in range(len(names))]
        return None if is_made_up else [plain(name) for name in names], len(names)
