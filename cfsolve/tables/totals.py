"""Lines that sum up a table, such as "Total" or "Average", and are nobody.

A word alone shows little, as "Average" is also a rating and "Max" a name. So its place or the
line's arithmetic has to bear it out.
"""

import re
from collections.abc import Container, Mapping

import numpy as np
import pandas as pd

from cfsolve.arrays import Floats
from cfsolve.tables.cells import ColumnCells

_TOTAL = r"(?:grand[ -]?|sub[ -]?)?total[es]?|total (?:g[eé]n[eé]ral|geral)|totaal|gesamt(?:summe)?"
_SUM = rf"{_TOTAL}|sum|summe|somme|suma|soma|σ|合計|合计|итого"
_MEAN = r"averages?|avg|mean|median|overall|mittelwert|durchschnitt|moyenne|m[eé]dia|promedio"
_OTHER = r"all|count|min|max|minimum|maximum|std|stdev"
_MENTION = re.compile(rf"\b(?:{_SUM}|{_MEAN}|{_OTHER})\b")
_TITLE = re.compile(
    rf"\W*(?:(?P<total>{_TOTAL})|(?P<sum>{_SUM})|(?P<mean>{_MEAN})|(?P<other>{_OTHER}))"
    r"(?:\W*|\s*[(:].*)"
)
_LONGEST = 40  # characters in such a line's title
_MANY = 20  # rows; among fewer, a label that comes once is nothing special
_MOST = 100  # lines with one title; any more, and it is a label


def summary_lines(
    texts: Mapping[int, ColumnCells],
    numbers: pd.DataFrame,
    cells: pd.DataFrame,
    known: Mapping[int, Container[object]],
) -> dict[int, str]:
    """By position among the `cells`, the lines that sum up others, each with its title.

    `texts` are the columns of text and `known` their labels; `numbers` are the other columns.
    """
    titles = _mentions(texts, known)
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    found: dict[int, str] = {}
    people = np.ones(len(cells), dtype=bool)
    last_person = next((i for i in reversed(range(len(cells))) if i not in titles), -1)
    start = 0  # of the lines that a subtotal would sum
    for i, (j, place) in sorted(titles.items()):
        title, is_last = texts[j].written[place].strip(), i > last_person
        if not np.isfinite(values[i]).any():
            continue
        leads = not "".join(map(str, cells.iloc[i, :j])).strip()
        blocks = [values[start:i], *([values[:i][people[:i]]] if is_last and found else [])]
        if _is_placed(texts[j], place, leads, is_last, i - 1 in found) or any(
            _adds_up(block, values[i], title, is_last) for block in blocks
        ):
            found[i], people[i], start = title, False, i + 1
    if not found and len(cells) > 3 and _is_bare_sum(values[:-1], values[-1]):
        found[len(cells) - 1] = "Total"
    return found


def _mentions(
    texts: Mapping[int, ColumnCells], known: Mapping[int, Container[object]]
) -> dict[int, tuple[int, int]]:
    """The lines with such a word, each with its column and its place among the distinct cells."""
    titles: dict[int, tuple[int, int]] = {}
    for j, column in texts.items():
        counts = np.bincount(column.codes + 1, minlength=len(column.distinct) + 1)[1:]
        for place, text in enumerate(column.written):
            could_be = len(text) <= _LONGEST and counts[place] <= _MOST
            if (
                could_be
                and _MENTION.search(text.casefold())
                and text.strip() not in known.get(j, ())
            ):
                for i in np.flatnonzero(column.codes == place).tolist():
                    titles.setdefault(i, (j, place))
    return titles


def _is_placed(column: ColumnCells, place: int, leads: bool, is_last: bool, follows: bool) -> bool:
    """Whether a title stands where no person's name or label would."""
    if not (title := _TITLE.fullmatch(column.written[place].strip().casefold())):
        return False
    if follows and is_last:
        return True
    is_lone = (column.codes == place).sum() == 1 or title[0].startswith("sub")
    if leads and is_lone and (title["total"] or (title["sum"] and is_last)):
        return True
    others = [text.strip() for text in column.written if not _MENTION.search(text.casefold())]
    if any(others) and all(text.replace(".", "").isdigit() for text in others if text):
        return is_lone  # among row numbers or amounts
    is_names = not any(others) or len(column.distinct) > 0.9 * len(column.codes)
    return is_lone and is_last and is_names and len(column.codes) > _MANY and not title["other"]


def _adds_up(above: Floats, line: Floats, title: str, is_last: bool) -> bool:
    """Whether half of a line's numbers are sums of those above, or all of them are means."""
    telling = np.isfinite(line) & (np.count_nonzero(np.nan_to_num(above), axis=0) >= 2)
    if not telling.any():
        return False
    above, line = above[:, telling], line[telling]
    if re.search(rf"\b(?:{_SUM}|all|overall)\b", title.casefold()):
        share = np.isclose(line, np.nansum(above, axis=0), rtol=1e-4).mean()
        return share >= (0.5 if len(above) > 3 else 0.6)  # a few small numbers add up by chance
    means = (np.nanmedian if "median" in title.casefold() else np.nanmean)(above, axis=0)
    is_mean = np.isclose(line, means, rtol=2e-3, atol=np.where(line == np.rint(line), 0.5, 0.05))
    return is_last and bool(is_mean.all()) and bool(re.match(_MEAN, title.casefold()))


def _is_bare_sum(above: Floats, line: Floats) -> bool:
    """Whether a last line with no title is beyond doubt the sum of the others."""
    filled = np.isfinite(line)
    if not filled.any() or not np.allclose(line[filled], np.nansum(above[:, filled], axis=0), 1e-9):
        return False
    # Small counts can add up by chance, and so can amounts of both signs.
    terms = (above[:, filled] > 0).sum(axis=0) * ~(above[:, filled] < 0).any(axis=0)
    return bool(terms[terms >= 3].sum() >= 8)
