"""An image as segments that can be switched off."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cfsolve.arrays import Bools
from cfsolve.errors import DataError, UsageError

Image = NDArray[Any]
Segmentation = int | NDArray[Any] | Callable[[Image], ArrayLike]
Fill = float | Sequence[float] | str


def as_image(image: ArrayLike) -> Image:
    """A checked copy of an array or a Pillow image."""
    try:
        pixels = np.array(image, order="C")
    except ValueError:
        raise DataError("The image's rows differ in length. Give one array of pixels.") from None
    if pixels.dtype.kind not in "buif" or pixels.ndim not in (2, 3) or not pixels.size:
        raise DataError(
            "An image is an array of numbers shaped (height, width) or (height, width, channels), "
            f"but this is a {type(image).__name__} of {pixels.dtype} shaped {pixels.shape}."
        )
    if pixels.ndim == 3 and pixels.shape[0] <= 4 < pixels.shape[2]:
        raise DataError(
            f"The image is shaped {pixels.shape}, with its channels first. Pass "
            "image.transpose(1, 2, 0), and turn each batch back inside the model's function."
        )
    if not np.isfinite(pixels).all():
        raise DataError("The image holds NaN or infinite values. Replace them.")
    return pixels


def find_segments(image: Image, segmentation: Segmentation) -> NDArray[np.integer]:
    """Each pixel's segment number."""
    if isinstance(segmentation, int | np.integer):
        return _superpixels(image, int(segmentation))
    segments = np.array(segmentation(image.copy()) if callable(segmentation) else segmentation)
    whole = segments.dtype.kind in "bui" or (
        segments.dtype.kind == "f" and not (segments % 1).any()
    )
    if segments.shape != image.shape[:2] or not whole:
        raise UsageError(
            f"`segments` must give a whole number for each pixel, shaped {image.shape[:2]}, "
            f"but it gives {segments.dtype} shaped {segments.shape}."
        )
    return segments.astype(np.int64)


def _superpixels(image: Image, count: int) -> NDArray[np.integer]:
    """SLIC starts from a grid, so it is repeatable and cuts even a small or a flat image."""
    try:
        from skimage.segmentation import slic
    except ImportError:
        raise UsageError(
            'Superpixels need scikit-image. In cfsolve\'s folder, run: pip install ".[images]"'
        ) from None
    channels = np.atleast_3d(image).astype(np.float32)
    color = channels.shape[2] in (3, 4)
    # Color is measured in Lab space, which runs to 100; anything else is scaled to run to 1.
    pixels, compactness = (channels[..., :3], 20.0) if color else (channels, 0.3)
    # On a grainy image the pieces scatter and are merged into a few. Squarer ones hold together.
    for squarer in (1, 4, 1000):
        segments = slic(
            pixels, count, compactness * squarer, max_num_iter=5, convert2lab=color, start_label=0
        )
        if segments.max() + 1 >= count / 2:
            break
    return segments


class Segments:
    """Makes copies of an image in which some segments are painted over."""

    def __init__(self, image: Image, segments: NDArray[np.integer], fill: Fill) -> None:
        names, places = np.unique(segments.ravel(), return_inverse=True)
        self.names: list[int] = names.tolist()
        self._image = image
        pixels = image.reshape(len(places), -1)
        blank = _blank(pixels, places, fill)
        self.unchanged = int((np.bincount(places, (pixels != blank).any(axis=1)) == 0).sum())
        # On the bytes, blank ^ (difference & mask) picks either one exactly, for any dtype.
        self._blank = blank.ravel().view(np.uint8)
        self._difference = self._blank ^ pixels.ravel().view(np.uint8)
        starts = np.flatnonzero(np.diff(places, prepend=-1))
        self._run_segments = places[starts]
        self._run_bytes = np.diff(starts, append=len(places)) * pixels[0].nbytes

    def images(self, present: Bools) -> Image:
        """For each row of `present`, the image with only those segments."""
        runs = (present * np.uint8(255)).take(self._run_segments, axis=1)
        batch = np.repeat(runs, self._run_bytes, axis=1)
        batch &= self._difference
        batch ^= self._blank
        return batch.view(self._image.dtype).reshape(len(present), *self._image.shape)


def _blank(pixels: Image, places: NDArray[np.intp], fill: Fill) -> Image:
    """The pixels with every segment off."""
    channels = pixels.shape[1]
    if not isinstance(fill, str):
        color = _checked_color(fill, pixels)
    elif fill == "mean":
        sums = np.column_stack([np.bincount(places, channel) for channel in pixels.T])
        color = (sums / np.bincount(places)[:, None])[places]
    else:
        colors = pixels[:, :3] if channels == 4 else pixels
        color = np.full(channels, (min(float(colors.min()), 0.0) + float(colors.max())) / 2)
        if channels == 4:
            color[3] = pixels[:, 3].max()  # gray paint is opaque
    blank = np.empty_like(pixels)
    blank[:] = color if pixels.dtype.kind == "f" else np.rint(color)
    return blank


def _checked_color(fill: Fill, pixels: Image) -> Image:
    color = np.asarray(fill)
    channels = pixels.shape[1]
    if color.dtype.kind in "buif" and color.shape in ((), (channels,)):
        with np.errstate(all="ignore"):
            stored = color.astype(pixels.dtype)
        if np.allclose(stored, color, rtol=1e-3, atol=0) and np.isfinite(color).all():
            return stored
    raise UsageError(
        f"fill={fill!r} does not suit an image of {pixels.dtype} with {channels} channel(s). "
        "Give one value that the image can hold, or one for each channel."
    )
