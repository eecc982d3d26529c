"""A row's reasons in words and cells, the same for a terminal and a notebook."""

from cfsolve.display.escaping import printable
from cfsolve.display.names import DisplayNames
from cfsolve.display.wording import Answer, Page, Section, standing

MOST_FACTORS = 12
MOST_ROWS = 20

_REFERENCES = {
    "cutoff": "the {count:,} accepted row{s} nearest the cut-off",
    "all": "the data's {count:,} row{s}",
    "given": "the {count:,} reference row{s}",
}
_UNITS = {"prediction": "the prediction's units", "score": "the units of the model's score"}


def describe_reasons(answer: Answer, names: DisplayNames) -> Page:
    """Word the `to_dict()` of a Reasons."""
    row = f"Row {printable(answer['index'])}"
    notes = [*map(printable, answer["message"].splitlines())]
    if answer["method"] == "error":
        return Page(f"{row}: error. The row cannot be used.", "bad", notes, [])
    count, unit = answer["reference_rows"], _UNITS.get(answer["unit"], answer["unit"])
    reference = _REFERENCES[answer["reference"]].format(count=count, s="s" * (count != 1))
    method = "exact" if answer["method"] == "exact" else "sampled, ± one standard error"
    lines = [
        standing(answer, names),
        f"Compared with {reference}. Contributions are in {unit}, and {method}.",
        *notes,
    ]
    sections = [_principal(answer), _factors(answer, names)]
    if answer["meets_target"]:
        return Page(f"{row} meets the target.", "good", lines, sections)
    return Page(f"{row} does not meet the target.", "bad", lines, sections)


def _principal(answer: Answer) -> Section:
    title = "What counts against it even so" if answer["meets_target"] else "Principal reasons"
    rows = [
        (printable(r["code"]), printable(r["text"]), _figure(r["contribution"], r["error"]))
        for r in answer["principal"]
    ]
    lines = [] if rows else ["Nothing counts against this row, compared with that reference."]
    headings = ("Code", "Reason", "Contribution")
    first = int(all(code == text for code, text, _ in rows))  # codes that say nothing more
    return Section(title, [row[first:] for row in rows], lines, headings[first:], bold=1 - first)


def _factors(answer: Answer, names: DisplayNames) -> Section:
    figures, errors = answer["contributions"], answer["errors"] or {}
    by_size = sorted(figures, key=lambda name: -abs(figures[name]))
    rows = [
        (names.name(f), names.value(f, answer["values"][f]), _figure(figures[f], errors.get(f)))
        for f in sorted(by_size[:MOST_FACTORS], key=figures.get)
    ]
    if rest := by_size[MOST_FACTORS:]:
        rows.append((f"{len(rest):,} more", "", _figure(sum(map(figures.get, rest)), None)))
    lines = [
        f"Together: {_figure(sum(figures.values()), None)}. Below 0 counts against the target."
    ]
    return Section("Factors", rows, lines, ("Factor", "Value", "Contribution"))


def describe_batch(answers: list[Answer], count: int) -> Page:
    """The first rows of `count`."""

    def cells(answer: Answer) -> tuple[str, ...]:
        outcome = {True: "met", False: "not met", None: "error"}[answer["meets_target"]]
        texts = "; ".join(reason["text"] for reason in answer["principal"])
        said = answer["message"] if answer["method"] == "error" else texts
        return printable(answer["index"]), outcome, printable(said)

    more = [f"And {count - len(answers):,} more."] * (count > len(answers))
    headings = ("Row", "Target", "Reasons, worst first")
    table = Section("Principal reasons", [*map(cells, answers)], more, headings, bold=0)
    return Page(f"Reasons for {count:,} row{'s' * (count != 1)}.", "open", [], [table])


def _figure(contribution: float, error: float | None) -> str:
    text = f"{contribution:+,.0f}" if 1e3 <= abs(contribution) < 1e12 else f"{contribution:+.3g}"
    return (text if contribution else "0") + (f" ± {float(f'{error:.2g}'):,g}" if error else "")
