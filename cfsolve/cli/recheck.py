"""`cfsolve recheck`: an audit's plans on a newer model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit

from cfsolve.cli import options
from cfsolve.cli.inputs import open_explainer
from cfsolve.cli.output import UNANSWERED, progress, show, show_table


def recheck(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="An audit's folder.")],
    model: options.ModelName,
    data: options.DataPath,
    spec: options.SpecPath,
    as_json: options.AsJson = False,
    method: options.Method = options.MethodName.AUTO,
    time_limit: options.TimeLimit = 60,
    seed: options.Seed = 0,
    max_calls: options.MaxCalls = 20_000,
    trust_pickle: options.TrustPickle = False,
    missing: options.Missing = None,
) -> None:
    """Say which of an audit's plans still work on a model, and which hold."""
    explainer, _ = open_explainer(model, data, spec, trust_pickle, missing)
    asked: Any = {"method": method.value, "time_limit": time_limit}
    with progress("Rechecking"):
        table = explainer.recheck(folder, seed=seed, max_calls=max_calls, **asked)
    lines = table.reset_index(drop=True)
    lines.insert(0, "index", table.index.tolist())
    if len(lines):
        show_table(lines, as_json)
    plans, failed = table[table.status != "already_met"], int(table.prediction.isna().sum())
    if not as_json:
        show(
            f"Plans for rows that needed one: {len(plans):,}. Still meet the target: "
            f"{plans.meets_target.sum():,}. Shown to hold: {plans.or_more.sum():,}."
            + f" Could not be applied: {failed:,}."
            * bool(failed)
        )
    if failed:
        raise Exit(UNANSWERED)
