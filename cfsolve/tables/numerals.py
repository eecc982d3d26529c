"""Numbers as people and spreadsheets write them: 1.234,5 and $77,900 and (1692)."""

import math
import re
import unicodedata
from typing import Any

from cfsolve.labels import GAP_WORDS

BOOLS = {"true": True, "false": False}

_CURRENCY = re.compile(r"[A-Z]{0,2}\$|[£¥€₩₪₫₱₴₹₺₽฿]")
# An accountant's parentheses mean minus, and the currency may stand on either side of the sign.
_ACCOUNTING = re.compile(
    r"(?:¤ ?)?(?:\( ?(?:¤ ?)?(?P<owed>[\d.,' ]+?)(?: ?¤)? ?\)|(?P<sign>[-+]?) ?(?:¤ ?)?"
    r"(?P<size>[\d.,' ]+?))(?: ?¤)?"
)


def _numeral(decimal: str, group: str) -> str:
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}})"
    return rf"[-+]?(?=\D?\d){whole}(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?"


# By decimal mark. A cell that shows the mark fits one form only: 1.234 and 1,234 fit both.
_FORMS = {".": _numeral(".", ","), ",": _numeral(",", ".")}
_SHOWS = {
    mark: re.compile(rf"^(?=.*[.,])(?!{_FORMS[other]}$){_FORMS[mark]}$", re.MULTILINE)
    for mark, other in (".,", ",.")
}


class AmbiguousNumber(ValueError):
    """A cell such as 1,234, where nothing shows what the decimal mark is."""


def currencies(text: str) -> list[str]:
    """The currency signs in a text, each once, in order."""
    return list(dict.fromkeys(_CURRENCY.findall(text)))


def is_accounting(text: str) -> bool:
    return "(" in text or "$" in text or (not text.isascii() and bool(_CURRENCY.search(text)))


def shown_marks(text: str) -> set[str]:
    """The decimal marks that a text with one cell on each line shows beyond doubt."""
    if "." not in text and "," not in text:
        return set()
    text = unicodedata.normalize("NFKC", text)
    if " " in text or "-\n" in f"{text}\n" or is_accounting(text):
        text = "\n".join(_undressed(line.strip()) for line in text.split("\n"))
    shown = {"."} if _SHOWS["."].search(text) else set()
    could_be_comma = "," in text or re.search(r"\.\d{3}\.", text)
    return shown | {","} if could_be_comma and _SHOWS[","].search(text) else shown


def _undressed(text: str) -> str:
    """An amount without its currency, and with a minus for its parentheses."""
    if text.endswith("-") and re.fullmatch(r"\d[\d.,' ]*-", text):  # as ledgers export a debit
        return f"-{text[:-1]}"
    if not is_accounting(text) or len(text) > 80:
        return text
    if not (amount := _ACCOUNTING.fullmatch(_CURRENCY.sub("¤", text, count=1))):
        return text
    return f"-{amount['owed']}" if amount["owed"] else amount["sign"] + amount["size"]


def read_number(cell: Any, mark: str | None, bare_point: bool) -> float | str:
    """A number, NaN for a gap, or else the cell's text.

    `mark` is the file's decimal mark. If it shows none, `bare_point` lets 1.234 be a decimal.
    """
    written = unicodedata.normalize("NFKC", str(cell)).replace("−", "-").replace("’", "'")
    if (word := written.casefold()) in GAP_WORDS:
        return math.nan
    if word in BOOLS:
        return float(BOOLS[word])
    if re.fullmatch(r"[-+]?inf(inity)?", word):
        return float(word)
    text = _undressed(written)
    readings = {
        each: float(re.sub(rf"[^-+\deE{each}]", "", text).replace(",", "."))
        for each in (".," if isinstance(cell, str) else ".")
        if re.fullmatch(_FORMS[each], text)
    }
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), str(cell))
    if mark is not None:
        return readings[mark]
    # Money seldom has three decimals. So $77,900 is in thousands, and $77.900 may well be.
    signs = currencies(written)
    if (signs in (["$"], ["US$"], ["£"]) and "," in text) or (
        bare_point and not signs and "." in text
    ):
        return readings["."]
    raise AmbiguousNumber
