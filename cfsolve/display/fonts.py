"""Fonts for users' text in figures, whatever its script."""

from functools import cache
from typing import Any

from matplotlib import font_manager

DEFAULT = "DejaVu Sans"  # comes with matplotlib


def lettering(text: str) -> dict[str, Any]:
    """Keywords that draw `text` as it is: not as mathematics, and in fonts with its letters."""
    families = [DEFAULT]
    missing = {ord(letter) for letter in text if letter.isprintable()}
    missing -= _letters(font_manager.findfont(DEFAULT))
    upright = [
        font
        for font in font_manager.fontManager.ttflist
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    ]
    for font in sorted(upright, key=lambda font: ("Sans" not in font.name, font.name)):
        if missing and (found := missing & _letters(font.fname)):
            families.append(font.name)
            missing -= found
    return {"fontfamily": families, "parse_math": False, "usetex": False}


@cache
def _letters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except OSError, RuntimeError:  # the font was removed, or is a bitmap
        return frozenset()
