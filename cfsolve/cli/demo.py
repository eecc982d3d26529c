"""`cfsolve demo`: a synthetic credit table, a model, a spec, a few answers and an audit."""

import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from cfsolve.cli.output import progress, show
from cfsolve.display import printable
from cfsolve.errors import CfsolveError, UsageError
from cfsolve.files import write_file

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.explainer import Explainer
    from cfsolve.result import Result

MODEL, DATA, SPEC = "model.skops", "applicants.csv", "spec.yaml"
NOTICE, AUDIT = "notice.html", "audit"
AUDITED_ROWS = 300


def demo(
    folder: Annotated[Path, Argument(help="Where to leave the files.")] = Path("cfsolve-demo"),
) -> None:
    """Train a model on synthetic data, explain a few rows, and write a notice and an audit."""
    from cfsolve.cli.synthetic import applicants, credit_model
    from cfsolve.explainer import Explainer

    with progress("Training a model"):
        table = applicants()
        model = credit_model(table)
    _save(folder, table, model)
    show(
        f"Made {len(table):,} synthetic applicants (no real people) and trained a gradient-boosted "
        "Pipeline on them.\nHere are three that it rejects."
    )
    explainer = Explainer(model, table, folder / SPEC)
    rejected = table[model.predict(table.drop(columns="outcome")) == "bad"]
    with progress("Solving"):
        helped, stuck = _examples(explainer, rejected)
        why_not = explainer.why_not(table.loc[[stuck.index]])
    for answer in (*helped, why_not):
        print()
        show(answer)
    with progress("Writing a notice and an audit"):
        page = explainer.notice(table.loc[[helped[0].index]]).to_html().encode()
        _save_files({folder / NOTICE: page})
        report = _audit(explainer, table.head(AUDITED_ROWS), folder / AUDIT)
    show(
        f"\nOpen these in a browser:\n"
        f"  the notice that the first would be sent: {printable(folder / NOTICE)}\n"
        f"  the report of an audit of {AUDITED_ROWS} applicants: {printable(report)}"
    )
    paths = [printable(shlex.quote(str(folder / name))) for name in (MODEL, DATA, SPEC)]
    show(f"\nThe model, table and spec are in {printable(folder)}. To repeat the first:\n")
    show("cfsolve explain --model {} --data {} --spec {} --row {}".format(*paths, helped[0].index))


def _examples(explainer: Explainer, rejected: pd.DataFrame) -> tuple[list[Result], Result]:
    """Two rows whose plans change many features, but not the same; and one with no plan."""
    results = explainer.explain_many(rejected.head(40))
    kinds = {frozenset(r.plans[0].changes): r for r in reversed(results) if r.status == "optimal"}
    helped = sorted(kinds.values(), key=lambda result: -len(result.plans[0].changes))
    return helped[:2], next(result for result in results if result.status == "infeasible")


def _spec_file() -> Path:
    """The wheel has the spec inside the package; a checkout has it in specs/."""
    packaged = Path(__file__).with_name("demo.yaml")
    return packaged if packaged.exists() else Path(__file__).parents[2] / "specs" / "demo.yaml"


def _save(folder: Path, table: pd.DataFrame, model: Any) -> None:
    from skops.io import dumps

    contents = {
        folder / DATA: table.to_csv(index=False, lineterminator="\n").encode(),
        folder / SPEC: _spec_file().read_bytes(),
        folder / MODEL: dumps(model, compression=8),
    }
    if (folder / MODEL).exists() and _is_same_model(folder / MODEL, model, table):
        del contents[folder / MODEL]
    _save_files(contents)


def _save_files(contents: dict[Path, bytes]) -> None:
    """Write the files that are not there yet, unless one that is there differs."""
    for path, content in contents.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == content):
            raise _differs(path)
    for path, content in contents.items():
        if not path.exists():
            write_file(path, content)


def _audit(explainer: Explainer, rows: pd.DataFrame, out: Path) -> Path:
    """The report's path. An audit that is there is only checked, since resuming rewrites files."""
    from cfsolve.audit.checker import check_audit
    from cfsolve.audit.folder import REPORT

    if not out.exists():
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as draft:
            title = "Synthetic applicants, by housing"
            done = explainer.audit(rows, by="housing", title=title, out=Path(draft, AUDIT))
            done.folder.rename(out)
    elif not check_audit(out, explainer.domain, rows, None).ok:
        raise _differs(out)
    return out / REPORT


def _differs(path: Path) -> UsageError:
    return UsageError(f"{path} exists and differs from the demo's. Name another folder.")


def _is_same_model(path: Path, model: Any, table: pd.DataFrame) -> bool:
    """By its predictions, because the same model is never saved as the same bytes twice."""
    from cfsolve.models import Model, load_model

    try:
        saved, fresh = (Model(each, table) for each in (load_model(path), model))
        outputs = [each.outputs(table[list(each.schema.names)]).tolist() for each in (saved, fresh)]
    except CfsolveError:
        return False
    return outputs[0] == outputs[1]
