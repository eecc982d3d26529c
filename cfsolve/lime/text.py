"""LIME for text: each distinct word is present or absent."""

import math
from typing import Any

import numpy as np

from cfsolve.arrays import Bools
from cfsolve.errors import DataError, UsageError
from cfsolve.lime.explainer import Instance, LimeExplainer, LimeOptions, Neighborhood
from cfsolve.lime.explanation import TextExplanation
from cfsolve.lime.outputs import LabeledModel
from cfsolve.lime.sampling import sobol
from cfsolve.lime.words import Tokenizer, Words, find_words

WIDTH = 0.25 * math.sqrt(2)  # the lime package's kernel, in the paper's form


class TextExplainer(LimeExplainer[TextExplanation]):
    """Explains a model of text by the words that move its prediction.

    `model` is a fitted pipeline, or a function from a list of strings to outputs; `classes` names
    a function's columns. `tokenizer` cuts a text into its words. `kernel_width` is in cosine
    distance. `batch_size` defaults to 1,024 texts for a pipeline and 32 for a function, which may
    be a large network.
    """

    def __init__(
        self,
        model: Any,
        *,
        classes: list[Any] | None = None,
        tokenizer: Tokenizer | None = None,
        kernel_width: float | None = None,
        batch_size: int | None = None,
    ) -> None:
        if batch_size is None:
            batch_size = 32 if callable(model) else 1024
        super().__init__(kernel_width, batch_size)
        if tokenizer is not None and not callable(tokenizer):
            raise UsageError("`tokenizer` must be a function from a text to words, like str.split.")
        self._box = LabeledModel.of_objects(model, classes)
        self.tokenizer = tokenizer

    def _explain_all(
        self, instances: list[Instance], options: LimeOptions
    ) -> list[TextExplanation]:
        for key, text in instances:
            if not isinstance(text, str):
                which = "The text" if key is None else f"Text {key!r}"
                raise DataError(f"{which} is a {type(text).__name__}. Give a string.")
        return [self._explain(key, text, options) for key, text in instances]

    def _explain(self, key: Any, text: str, options: LimeOptions) -> TextExplanation:
        spans = find_words(text, self.tokenizer)
        words = Words(text, spans)
        present = _draw(len(words.names), options)
        own_outputs, outputs = self._box.ask_switched(present, words.texts, self.batch_size)
        [output] = self._box.choose(options.label, own_outputs[None], lambda: [text])
        around = Neighborhood(
            features=words.names,
            conditions=words.names,
            present=present,
            # Between the text's d words and k of them, the cosine is √(k/d).
            squared_distances=(1 - np.sqrt(present.sum(axis=1) / max(len(words.names), 1))) ** 2,
            width=WIDTH,
            outputs=outputs,
            own_outputs=own_outputs,
            warnings=() if spans else ("The text has no words, so there is nothing to weigh.",),
        )
        fields = self._fit(around, output, options.features)
        weighted = {term.feature for term in fields["terms"] if term.weight}
        marks = tuple((start, end) for start, end in spans if text[start:end] in weighted)
        return TextExplanation(key, **fields, text=text, spans=marks)


def _draw(words: int, options: LimeOptions) -> Bools:
    """Keep each word with one chance a sample, itself uniform. As in the paper, the number of
    words kept is then uniform, and so is the choice of them."""
    points = sobol(options.neighbors, words + 1, options.seed)
    return (points[1:] <= points[0]).T
