import pickle
import sys
import tracemalloc

import numpy as np
import pytest

from cfsolve.errors import DataError, UsageError
from cfsolve.lime import ImageExplainer, LimeWarning

pytestmark = pytest.mark.filterwarnings("error::cfsolve.lime.LimeWarning")

TILES = np.kron(np.arange(16).reshape(4, 4) * 10, np.ones((4, 4), dtype=int))


def corner(batch):
    return batch[:, :4, :4].reshape(len(batch), -1).mean(axis=1)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, float])
@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
def test_a_linear_black_box_is_recovered_on_the_users_segments(dtype, channels):
    image = np.full((16, 16, *channels), 100, dtype)

    def model(batch):
        assert batch.dtype == dtype and batch.shape[1:] == image.shape and len(batch) <= 32
        return corner(batch) - 0.5 * corner(batch[:, 12:, 12:])

    found = ImageExplainer(model, segments=TILES, fill=20).explain(image, features=2, samples=128)
    assert found.weights.to_dict() == pytest.approx({0: 80, 150: -40})
    assert found.heatmap[[0, 8, 15], [0, 8, 15]] == pytest.approx([80, 0, -40])


def test_the_seed_fixes_everything():
    """marcotcr/lime#477: it fixed the segments, but not the samples."""
    image = np.random.default_rng(0).random((16, 16, 3))
    before, state = image.copy(), pickle.dumps(np.random.get_state())  # noqa: NPY002

    def model(batch):
        batch **= 2  # a model may scribble on what it gets
        return np.sin(batch.sum(axis=(1, 2, 3)))

    first, again, other = (
        ImageExplainer(model).explain(image, samples=512, seed=seed) for seed in (1, 1, 2)
    )
    assert first.weights.equals(again.weights) and not first.weights.equals(other.weights)
    assert state == pickle.dumps(np.random.get_state())  # noqa: NPY002
    assert np.array_equal(image, before) and np.array_equal(first.image, before)


def test_a_small_gray_image_and_a_flat_one():
    """marcotcr/lime#386: one segment, so the whole image was painted as evidence."""
    digit = np.zeros((28, 28), np.uint8)
    digit[:4, :4] = 255
    explainer = pickle.loads(pickle.dumps(ImageExplainer(corner)))
    found = explainer.explain(digit, samples=512)
    assert len(np.unique(found.segments)) > 20
    assert (found.heatmap[:4, :4] > 0).all() and (found.heatmap != 0).mean() < 0.1
    assert len(np.unique(explainer.explain(np.ones((28, 28, 3)), samples=512).segments)) > 20
    grain = np.random.default_rng(0).random((28, 28))
    assert len(np.unique(explainer.explain(grain, samples=512).segments)) > 20
    with pytest.warns(LimeWarning, match="look the same on and off"):
        assert not explainer.explain(np.zeros((28, 28)), samples=512).weights.any()
    with pytest.warns(LimeWarning, match="only 1 segment"):
        ImageExplainer(corner, segments=np.zeros_like).explain(digit)


def test_memory_is_bounded_by_the_batch():
    image = np.random.default_rng(1).integers(256, size=(64, 64, 3), dtype=np.uint8)
    explainer = ImageExplainer(corner, segments=np.kron(TILES, np.ones((4, 4))))
    explainer.explain(image, samples=256)  # imports
    tracemalloc.start()
    explainer.explain(image, samples=4096)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4096 * image.nbytes / 20


def test_weights_agree_with_the_lime_package():
    peer = pytest.importorskip("lime.lime_image")
    image = np.random.default_rng(2).random((16, 16, 3))

    def model(batch):
        chance = np.tanh(corner(batch) + corner(batch[:, 8:]) / 2 - corner(batch[:, :, 8:]) / 4)
        return np.column_stack([1 - chance, chance])

    theirs = peer.LimeImageExplainer(feature_selection="lasso_path", random_state=0)
    expected = theirs.explain_instance(
        image, model, hide_color=0, num_features=3, segmentation_fn=lambda _: TILES // 10
    ).local_exp[1]
    found = ImageExplainer(model, segments=TILES // 10, fill=0).explain(image, 3, label=1)
    assert found.weights.to_dict() == pytest.approx(dict(expected), abs=0.02)


@pytest.mark.parametrize(
    "image, options, error, message",
    [
        ("cat.png", {}, DataError, "array of numbers"),
        (np.ones((3, 16, 16)), {}, DataError, "channels first"),
        (np.full((16, 16), np.nan), {}, DataError, "NaN"),
        (np.ones((8, 8)), {"segments": TILES}, UsageError, r"shaped \(8, 8\)"),
        (np.ones((8, 8), np.uint8), {"fill": 300}, UsageError, "uint8"),
        (np.ones((8, 8)), {"fill": (1, 0, 0)}, UsageError, "1 channel"),
        (np.ones((8, 8)), {"fill": "pink"}, UsageError, "gray"),
    ],
)
def test_bad_input(image, options, error, message):
    with pytest.raises(error, match=message):
        ImageExplainer(corner, **options).explain(image)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.segmentation", None)
    with pytest.raises(UsageError, match=r'pip install "\.\[images\]"'):
        ImageExplainer(corner).explain(np.ones((8, 8)))
