"""Figures and tables as the benchmarks' page shows them."""

import operator
import re
from pathlib import Path

import pandas as pd


def figure(value: float) -> str:
    """Three significant digits."""
    return f"{float(f'{value:.3g}'):,g}"


def duration(seconds: float) -> str:
    return f"{figure(1000 * seconds)} ms" if seconds < 1 else f"{figure(seconds)} s"


def share(flags: pd.Series) -> str:
    return f"{int(flags.sum())} of {len(flags)}"


def verdict(value: float, sign: str, target: float, unit: str = "×") -> str:
    is_met = {"≥": operator.ge, "≤": operator.le}[sign](value, target)
    return f"{sign} {target:,g}{unit}: {'met' if is_met else '**missed**'}"


def check(what: str, value: float, sign: str, target: float, unit: str = "×") -> None:
    """Targets are for whoever runs the benchmark, and stay off the page."""
    print(f"  {what}: {figure(value)}{unit}, target {verdict(value, sign, target, unit)}")


def table(lines: list[dict]) -> str:
    if not lines:
        return ""
    header = list(dict.fromkeys(key for line in lines for key in line))
    rows = [
        header,
        ["---"] * len(header),
        *([line.get(key, "") for key in header] for line in lines),
    ]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def comparison(what: str, value: float, base: float, most: float | None = None, unit="s") -> dict:
    """A measurement beside its baseline, and the largest ratio that meets the target."""
    return {"what": what, "value": value, "base": base, "most": most, "unit": unit}


def comparisons(lines: pd.DataFrame) -> str:
    def shown(value, unit):
        return duration(value) if unit == "s" else f"{figure(value)} {unit}"

    for line in lines[lines.most.notna()].itertuples():
        check(line.what, line.value / line.base, "≤", line.most)
    return table(
        [
            {
                "What": line.what,
                "Measured": shown(line.value, line.unit),
                "Baseline": shown(line.base, line.unit),
                "Ratio": f"{figure(line.value / line.base)}×",
            }
            for line in lines.itertuples()
        ]
    )


def replace_section(page: Path, name: str, text: str) -> None:
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    old = page.read_text(encoding="utf-8")
    new, count = re.subn(
        f"{begin}.*?{end}", lambda _: f"{begin}\n\n{text}\n\n{end}", old, flags=re.S
    )
    if count != 1:
        raise SystemExit(f"{page} needs one pair of the lines {begin} and {end}.")
    page.write_text(new, encoding="utf-8")
