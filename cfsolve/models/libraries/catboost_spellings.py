"""Asking CatBoost how it spells a label. It keeps only hashes, and takes any other in silence."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any

import pandas as pd

from cfsolve.labels import GAP_WORDS
from cfsolve.models.libraries.catboost_combinations import MIX, signed
from cfsolve.models.libraries.catboost_reader import exported

_TRUTHS = {"true": "1", "false": "0"}


def _whole(form: str, text: str) -> str:
    try:
        number = Decimal(_TRUTHS.get(text.strip().casefold(), text))
    except InvalidOperation:
        return text
    is_whole = number.is_finite() and abs(number.adjusted()) < 30 and number == int(number)
    return form.format(int(number)) if is_whole else text


def _reworded(case: Callable[[str], str], form: str, spaces: str, text: str) -> str:
    return spaces.format(unicodedata.normalize(form, case(text.strip())))  # type: ignore[arg-type]


# The ways in which a file may have come to differ from the model, the likeliest first.
_WAYS: list[Callable[[str], str]] = [
    str,
    *(
        partial(_reworded, case, form, spaces)
        for case in (str, str.lower, str.capitalize, str.title, str.upper)
        for form in ("NFC", "NFD")
        for spaces in ("{}", " {}", "{} ", " {} ")
    ),
    *(partial(_whole, form) for form in ("{}", "{}.0", "{:02}", "{:03}", "{:04}", "{:05}")),
]


def catboost_spellings(model: Any, category: int, texts: Sequence[str]) -> dict[str, str]:
    """The spelling of the texts in the model's n-th category column; none if it knows none."""
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        return {}  # such a model cannot be exported
    known, is_all = _known(model, category, {"nan", *texts})
    if not known.issuperset(texts):
        tried = {way(text) for text in texts if text not in known for way in _WAYS}
        known |= _known(model, category, tried)[0]
    found, own = {}, set(texts)
    for text in texts:
        options = [text] if text in known else [way(text) for way in _WAYS]
        if text.strip().casefold() in GAP_WORDS:
            options.append("nan")  # what `astype(str)` makes of a gap
        # A label that no split uses looks unknown, so it may not be taken for another in the file.
        options = [each for each in options if is_all or each == text or each not in own]
        if (label := next(filter(known.__contains__, options), None)) is not None:
            found[text] = label
    if not found:
        return {}
    # The model treats all other texts alike. They are spelled as these are, if there is one way.
    way = next((way for way in _WAYS if all(way(x) == found[x] for x in found)), str)
    return {text: way(text) for text in texts if text.strip()} | found


def _known(model: Any, category: int, labels: Iterable[str]) -> tuple[set[str], bool]:
    """Those of the labels that the model knows, and whether it can tell that of every label."""
    import catboost

    places, labels = model.get_cat_feature_indices(), list(labels)
    table = pd.DataFrame(dict.fromkeys(range(len(model.feature_names_)), 0), range(len(labels)))
    table[places[category]] = pd.Series(labels, dtype=object)
    pool = catboost.Pool(table, cat_features=places, feature_names=model.feature_names_)
    stored = exported(model, pool)
    info = stored["features_info"]
    split_on = {value % 2**32 for value in info["categorical_features"][category].get("values", ())}
    counted = {
        int(key)
        for name, statistic in stored.get("ctr_data", {}).items()
        if [each.get("cat_feature_index") for each in json.loads(name)["identifier"]] == [category]
        for key in statistic["hash_map"][:: statistic["hash_stride"]]
    }
    known = {
        each["value"]
        for each in info["cat_features_hash"]
        if each["hash"] % 2**32 in split_on or _key(each["hash"]) in counted
    }
    return known.intersection(labels), bool(counted)


def _key(hashed: int) -> int:
    """Where a statistic's table files a label."""
    return MIX * MIX * signed(hashed) % 2**64
