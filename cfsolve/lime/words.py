"""A text as words that can be taken out."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from cfsolve.arrays import Bools
from cfsolve.errors import UsageError

Tokenizer = Callable[[str], Iterable[str]]
Span = tuple[int, int]

# In scripts that are written without spaces, and among emoji, each character counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Extended_Pictographic}"
RUN = 8  # words whose 2⁸ on-and-off spellings are written out ahead, one for each value of a byte


@cache
def _word_pattern() -> Any:
    import regex  # the standard `re` knows no scripts, and breaks words at combining marks

    return regex.compile(rf"(?V1)(?=[{UNSPACED}])\X|[\w--[{UNSPACED}]]+")


def find_words(text: str, tokenizer: Tokenizer | None) -> list[Span]:
    """Where each word starts and ends."""
    spans = [match.span() for match in _word_pattern().finditer(text)]
    if tokenizer is None:
        return spans
    returned = tokenizer(text)
    tokens: list[Any] = list(returned) if isinstance(returned, Iterable) else [returned]
    if not all(isinstance(token, str) for token in tokens):
        raise UsageError("The tokenizer must return a list of strings.")
    tokens = [token for token in tokens if token.strip()]
    # A tokenizer may skip words, and "he" must then not be found inside a skipped "the".
    # It may also cut words into pieces, which only the second attempt allows.
    inside_words = {place for start, end in spans for place in range(start + 1, end)}
    for barred in (inside_words, set()):
        spans = _locate(text, tokens, barred)
        if len(spans) == len(tokens):
            return spans
    raise UsageError(
        f"The tokenizer returned {tokens[len(spans)]!r}, which is not at that place in the text. "
        "It must return pieces of the text in order, with their case and spelling unchanged."
    )


def _locate(text: str, tokens: list[str], barred: set[int]) -> list[Span]:
    """The tokens' places, with no end at a barred one, up to the first token that has none."""
    spans, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        while start >= 0 and (start in barred or start + len(token) in barred):
            start = text.find(token, start + 1)
        if start < 0:
            break
        end = start + len(token)
        spans.append((start, end))
    return spans


class Words:
    """The distinct words of a text. What lies between words always stays."""

    def __init__(self, text: str, spans: list[Span]) -> None:
        numbers: dict[str, int] = {}
        self._occurrences = np.array(
            [numbers.setdefault(text[start:end], len(numbers)) for start, end in spans]
        )
        self.names = list(numbers)
        self._text = text
        self._spellings = np.empty((-(-len(spans) // RUN), 2**RUN), dtype=object)
        next_starts = [start for start, _ in spans[1:]] + [len(text)]
        for run, first in enumerate(range(0, len(spans), RUN)):
            spellings = [text[: spans[0][0]] if first == 0 else ""]
            for i in range(first, min(first + RUN, len(spans))):
                start, end = spans[i]
                pieces = text[end : next_starts[i]], text[start : next_starts[i]]
                spellings = [before + piece for piece in pieces for before in spellings]
            self._spellings[run, : len(spellings)] = spellings

    def texts(self, present: Bools) -> list[str]:
        """For each row of `present`, the text with only those words."""
        if not self.names:
            return [self._text] * len(present)
        codes = np.packbits(present.take(self._occurrences, axis=1), axis=1, bitorder="little")
        runs = self._spellings[np.arange(len(self._spellings)), codes]
        return list(map("".join, runs.tolist()))
