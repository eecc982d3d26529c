"""`cfsolve lime` and `cfsolve pick`."""

import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cfsolve.cli import options
from cfsolve.cli.inputs import open_data, open_model, row_of
from cfsolve.cli.output import progress, show, show_json, warn
from cfsolve.errors import DataError, UsageError, suggest

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.lime.explainer import LimeExplainer

Data = Annotated[
    Path | None, Option(metavar="TABLE", help="The table that samples take their values from.")
]
Column = Annotated[
    str | None,
    Option("--text-column", metavar="NAME", help="Explain the texts in this column of the table."),
]
Text = Annotated[str | None, Option("--text", metavar="TEXT", help="A text to explain.")]
Image = Annotated[Path | None, Option(metavar="FILE", help="An image to explain.")]
Inputs = Annotated[
    list[str] | None,
    Option("--input", metavar="NAME", help="A column that a function reads; repeat for each."),
]
Segments = Annotated[int, Option(metavar="N", help="About how many superpixels to cut.")]
Features = Annotated[int, Option(metavar="K", help="How many weights an explanation has.")]
Samples = Annotated[int, Option(metavar="N", help="The most rows to ask the model about.")]
Label = Annotated[
    str | None, Option(metavar="CLASS", help="The class to explain.  [default: the predicted one]")
]
PickLabel = Annotated[
    str | None,
    Option(metavar="CLASS", help="The class that all weights are for.  [default: a predicted one]"),
]
Width = Annotated[float | None, Option(metavar="WIDTH", help="The kernel's σ in exp(−D²/σ²).")]
Batch = Annotated[int | None, Option(metavar="N", help="The most rows in one call to the model.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Also save a picture, as .html or .png.")]
Budget = Annotated[int, Option(metavar="B", help="How many rows to pick.")]
Exact = Annotated[bool, Option("--exact", help="Find the best pick, not the greedy one.")]
Sample = Annotated[
    int | None, Option(metavar="N", help="Pick among this many rows, drawn at random.")
]
Limit = Annotated[float, Option(metavar="SECONDS", help="The most time for --exact.")]


def lime(
    model: options.ModelName,
    data: Data = None,
    row: options.RowNumber = None,
    rows: options.RowsPath = None,
    text_column: Column = None,
    text: Text = None,
    image: Image = None,
    features: Features = 10,
    samples: Samples = 4096,
    label: Label = None,
    seed: options.Seed = 0,
    inputs: Inputs = None,
    segments: Segments = 50,
    kernel_width: Width = None,
    batch_size: Batch = None,
    jobs: options.Jobs = 1,
    as_json: options.AsJson = False,
    out: Out = None,
    trust_pickle: options.TrustPickle = False,
    missing: options.Missing = None,
) -> None:
    """Show what moves a prediction for a row, a text or an image."""
    _check_subject(data, row, rows, text_column, text, image, out)

    from cfsolve.lime import ImageExplainer, LimeWarning, TextExplainer

    _check_out(out)
    if not as_json:  # each explanation prints its own
        warnings.simplefilter("ignore", LimeWarning)
    estimator = open_model(model, trust_pickle, missing)
    settings = _settings(kernel_width, batch_size)
    asked: dict[str, Any] = {"features": features, "samples": samples, "label": label, "seed": seed}
    explanations: Iterable[Any]
    if image is not None:
        explainer = ImageExplainer(estimator, segments=segments, **settings)
        explanations = _explained(explainer, {image.name: _read_image(image)}, asked)
    elif text is not None:
        explanations = [TextExplainer(estimator, **settings).explain(text, **asked)]
    else:
        opened, table = _open(estimator, data, rows, text_column, inputs, settings)
        table = table if row is None else row_of(table, row)
        explanations = _explained(opened, table, {**asked, "jobs": jobs})
    for number, explanation in enumerate(explanations):
        if number and not as_json:
            print()
        _answer(explanation, as_json, out)


def pick(
    model: options.ModelName,
    data: Data = None,
    rows: options.RowsPath = None,
    text_column: Column = None,
    image: Annotated[list[Path] | None, Option(hidden=True)] = None,
    budget: Budget = 5,
    exact: Exact = False,
    time_limit: Limit = 60,
    sample: Sample = None,
    features: Features = 10,
    samples: Samples = 4096,
    label: PickLabel = None,
    seed: options.Seed = 0,
    inputs: Inputs = None,
    kernel_width: Width = None,
    batch_size: Batch = None,
    jobs: options.Jobs = 1,
    as_json: options.AsJson = False,
    out: Out = None,
    trust_pickle: options.TrustPickle = False,
    missing: options.Missing = None,
) -> None:
    """Choose the few rows or texts whose explanations show most of the model."""
    from cfsolve.checks import check_count, check_positive
    from cfsolve.lime import submodular
    from cfsolve.lime.candidates import NO_SHARED_FEATURES

    if image:
        raise UsageError(NO_SHARED_FEATURES)
    _check_out(out)
    check_count("--budget", budget, 1)
    check_positive("--time-limit", time_limit)
    estimator = open_model(model, trust_pickle, missing)
    settings = _settings(kernel_width, batch_size)
    explainer, table = _open(estimator, data, rows, text_column, inputs, settings)
    if sample is not None and check_count("--sample", sample, 1) < len(table):
        table = table.sample(sample, random_state=check_count("--seed", seed, 0) % 2**32)
    asked = {"features": features, "samples": samples, "label": label, "seed": seed, "jobs": jobs}
    explanations = _of_one_class(explainer, table.sort_index(), asked)
    _answer(submodular.pick(explanations, budget, exact, time_limit=time_limit), as_json, out)


def _check_subject(
    data: Path | None,
    row: int | None,
    rows: Path | None,
    text_column: str | None,
    text: str | None,
    image: Path | None,
    out: Path | None,
) -> None:
    if sum(each is not None for each in (row, rows, text, image)) != 1:
        raise UsageError("Say what to explain with one of --row, --rows, --text and --image.")
    if row is None and rows is None and (data or text_column):
        raise UsageError("--text and --image need no table. Leave out --data and --text-column.")
    if rows and out:
        raise UsageError("--out draws one explanation. Give --row in place of --rows.")


def _check_out(out: Path | None) -> None:
    from cfsolve.lime.picture import picture_format

    if out is not None:
        picture_format(out)


def _settings(kernel_width: float | None, batch_size: int | None) -> dict[str, Any]:
    given = {"kernel_width": kernel_width, "batch_size": batch_size}
    return {name: value for name, value in given.items() if value is not None}


def _open(
    estimator: Any,
    data: Path | None,
    rows: Path | None,
    text_column: str | None,
    inputs: list[str] | None,
    settings: dict[str, Any],
) -> tuple[LimeExplainer[Any], Any]:
    """The explainer, and the rows or texts that it may be asked about."""
    import pandas as pd

    from cfsolve.lime import TabularExplainer, TextExplainer
    from cfsolve.models.expected import rows_for
    from cfsolve.tables.files import blamed_on

    if text_column is not None and (path := rows or data):
        return TextExplainer(estimator, **settings), _read_texts(path, text_column)
    if data is None:
        raise UsageError("Give --data, the table that the rows are compared with.")
    table = open_data(data, estimator, inputs)
    with blamed_on(data):
        explainer = TabularExplainer(estimator, table, inputs=inputs, **settings)
    if rows is not None:
        table = pd.concat(rows_for(estimator, explainer.schema, rows, table))
        with blamed_on(rows):
            explainer.encode(table)
    return explainer, table


def _read_texts(path: Path, column: str) -> pd.Series:
    from cfsolve.tables.convert import Untold
    from cfsolve.tables.files import read_table

    wanted: Any = SimpleNamespace(names=[column], columns=lambda table: {column: Untold()})
    table = read_table(path, wanted)
    if table.columns.tolist().count(column) != 1:
        raise DataError(f"{path} needs one column {column!r}. {suggest(column, table.columns)}")
    return table[column].astype("string").fillna("")


def _read_image(path: Path) -> Any:
    """The picture as it is displayed, in 8-bit gray or RGB, or as it is if it has more bits."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as opened:
            upright = ImageOps.exif_transpose(opened)
    except (OSError, Image.DecompressionBombError) as error:
        raise DataError(f"Cannot read the image {path} ({error}). Give a PNG or a JPEG.") from None
    if upright.mode[0] in "IF":
        return upright
    page = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
    return page.convert("L" if upright.mode in ("1", "L", "LA") else "RGB")


def _explained(explainer: LimeExplainer[Any], instances: Any, asked: dict[str, Any]) -> list[Any]:
    with progress(f"Explaining {len(instances):,}"):
        return explainer.explain_many(instances, **asked)


def _of_one_class(
    explainer: LimeExplainer[Any], instances: Any, asked: dict[str, Any]
) -> list[Any]:
    """Explanations that a pick can compare: where turning cannot do it, of the commonest class."""
    from cfsolve.lime.candidates import align_classes

    explanations = align_classes(_explained(explainer, instances, asked))
    counts = Counter(each.label for each in explanations)
    if len(counts) > 1:
        label = min(counts, key=lambda each: (-counts[each], str(each)))
        warn(f"The pick is for class {label}, the one predicted most often. --label sets another.")
        others = [place for place, each in enumerate(explanations) if each.label != label]
        again = _explained(explainer, instances.iloc[others], {**asked, "label": label})
        for place, explanation in zip(others, again, strict=True):
            explanations[place] = explanation
    return explanations


def _answer(shown: Any, as_json: bool, out: Path | None) -> None:
    if as_json:
        show_json(shown.to_dict())
    else:
        show(str(shown))
    if out is not None:
        shown.save(out)
