"""LIME for images: each segment is on or off."""

import math
from typing import Any

import numpy as np

from cfsolve.checks import check_count
from cfsolve.errors import UsageError
from cfsolve.lime.explainer import Instance, LimeExplainer, LimeOptions, Neighborhood
from cfsolve.lime.explanation import ImageExplanation
from cfsolve.lime.outputs import LabeledModel
from cfsolve.lime.segments import Fill, Segmentation, Segments, as_image, find_segments

FEWEST_SEGMENTS = 4  # fewer superpixels than this cannot say where in an image the evidence lies


class ImageExplainer(LimeExplainer[ImageExplanation]):
    """Explains a model of images by the segments that move its prediction.

    `model` takes a batch shaped (n, *image.shape), with the image's dtype; `classes` names a
    function's columns. `segments` is about how many superpixels to cut, or each pixel's segment
    number, or a function from an image to those. A segment that is off is painted with `fill`:
    "gray" (half the brightest value), "mean" (its own), or a color. `kernel_width` is in L2
    distance between on-off vectors, and defaults to half the root of the number of segments.
    """

    def __init__(
        self,
        model: Any,
        *,
        classes: list[Any] | None = None,
        segments: Segmentation = 50,
        fill: Fill = "gray",
        kernel_width: float | None = None,
        batch_size: int = 32,
    ) -> None:
        super().__init__(kernel_width, batch_size)
        if np.isscalar(segments):
            check_count("segments", segments, 2)
        if isinstance(fill, str) and fill not in ("gray", "mean"):
            raise UsageError(f'`fill` is {fill!r}. Give "gray", "mean", a number or a color.')
        self._box = LabeledModel.of_objects(model, classes)
        self.segments = segments
        self.fill = fill

    def _explain_all(
        self, instances: list[Instance], options: LimeOptions
    ) -> list[ImageExplanation]:
        images = [(key, as_image(image)) for key, image in instances]
        return [self._explain(key, image, options) for key, image in images]

    def _explain(self, key: Any, image: Any, options: LimeOptions) -> ImageExplanation:
        numbers = find_segments(image, self.segments)
        segments = Segments(image, numbers, self.fill)
        count = len(segments.names)
        # Coin flips. In halved Sobol points some segment copies the XOR of two others, and would
        # be credited with what those do together.
        rng = np.random.default_rng(options.seed)
        present = rng.integers(2, size=(options.neighbors, count), dtype=bool)
        own_outputs, outputs = self._box.ask_switched(present, segments.images, self.batch_size)
        [output] = self._box.choose(options.label, own_outputs[None], image[None].copy)
        around = Neighborhood(
            features=segments.names,
            conditions=[f"segment {name}" for name in segments.names],
            present=present,
            squared_distances=count - present.sum(axis=1, dtype=float),
            width=math.sqrt(count) / 2,
            outputs=outputs,
            own_outputs=own_outputs,
            warnings=self._doubts(segments),
        )
        fields = self._fit(around, output, options.features)
        return ImageExplanation(key, **fields, image=image, segments=numbers)

    def _doubts(self, segments: Segments) -> tuple[str, ...]:
        count, doubts = len(segments.names), []
        if count < (FEWEST_SEGMENTS if np.isscalar(self.segments) else 2):
            doubts.append(f"The image has only {count} segment(s). Ask for more `segments`.")
        # A color that the user chose is their word for "nothing here", like a digit's black paper.
        if segments.unchanged and (isinstance(self.fill, str) or segments.unchanged == count):
            doubts.append(
                f"{segments.unchanged} of {count} segments look the same on and off, so they can "
                "get no weight. Choose another `fill`."
            )
        return tuple(doubts)
