"""Options that several commands share. `inputs` opens what they name."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class MethodName(StrEnum):
    AUTO = "auto"
    MILP = "milp"
    SEARCH = "search"
    LIME = "lime"


MODEL_HELP = "A model file, or a function as package.module:function."

ModelName = Annotated[str, Option("--model", metavar="MODEL", help=MODEL_HELP)]
DataPath = Annotated[
    Path,
    Option(
        "--data",
        metavar="TABLE",
        help="The table that sets scales and bounds: CSV, TSV, Parquet, Excel or JSON Lines.",
    ),
]
SpecPath = Annotated[
    Path, Option("--spec", metavar="YAML", help="The target, and what may change.")
]
RowNumber = Annotated[
    int | None, Option("--row", metavar="N", help="A row of the data, counted from 0.")
]
RowsPath = Annotated[Path | None, Option("--rows", metavar="TABLE", help="A table of rows.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Method = Annotated[MethodName, Option("--method", case_sensitive=False, help="The engine.")]
TimeLimit = Annotated[
    float, Option("--time-limit", metavar="SECONDS", help="The most time for each row.")
]
Seed = Annotated[int, Option("--seed", metavar="N", help="The seed for sampling.")]
MaxCalls = Annotated[
    int, Option("--max-calls", metavar="N", help="The most rows to ask a black box, for each row.")
]
Keep = Annotated[
    list[str] | None,
    Option("--keep", metavar="FEATURE", help="A feature that stays as it is. Repeat for more."),
]
Jobs = Annotated[int, Option("--jobs", metavar="N", help="How many cores to use.")]
TrustPickle = Annotated[
    bool, Option("--trust-pickle", help="Load a pickle or joblib model, which can run any code.")
]
Missing = Annotated[
    float | None,
    Option("--missing", metavar="NUMBER", help="XGBoost's `missing`, which its file drops."),
]
