"""Model files. Only formats that cannot run code load without the user's say-so."""

import importlib
import json
import os
import re
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any

from cfsolve.errors import CfsolveError, ModelError
from cfsolve.models.indices import first_unsound
from cfsolve.models.libraries import ADAPTERS
from cfsolve.models.libraries.xgboost import with_missing
from cfsolve.models.scorecards.table import SUFFIXES, load_points
from cfsolve.models.steps import FUNCTIONS

# What a .skops file may hold beyond the estimators, arrays and ufuncs that skops itself trusts.
_TRUSTED = re.compile(
    r"""
    sklearn\.(
        tree\._tree\.Tree
      | _loss\.(loss|link|_loss)\.[A-Z]\w+
      | ensemble\._hist_gradient_boosting\.(predictor\.TreePredictor | binning\._BinMapper)
      | calibration\._(CalibratedClassifier | SigmoidCalibration | TemperatureScaling)
      | compose\._column_transformer\.make_column_selector
      | feature_selection\._univariate_selection\.(chi2 | f_classif | [fr]_regression)
      | feature_selection\._mutual_info\.mutual_info_(classif | regression)
      | linear_model\._sgd_fast\.[A-Z]\w+
      | metrics\._scorer\._(Scorer | CurveScorer | PassthroughScorer | MultimetricScorer)
      | metrics\._(classification | ranking | regression)\.\w+_(score | loss | error)
      | metrics\._dist_metrics\.(\w+Distance(32|64)? | newObj)
      | model_selection\._split\.\w*(Fold | Split)
      | model_selection\._search_successive_halving\.Halving(Grid | Random)SearchCV
      | gaussian_process\.(kernels\.[A-Z]\w+ | _gpc\._BinaryGaussianProcessClassifierLaplace)
      | neighbors\._(kd_tree\.KDTree | ball_tree\.BallTree)
      | neural_network\._stochastic_optimizers\.(Adam | SGD)Optimizer
      | impute\._iterative\.(IterativeImputer | _ImputerTriplet)
      | utils\.(validation\.check_array | _bunch\.Bunch | _metadata_requests\.\w+Request)
    )
    | numpy\.(dtype | clip | array | asarray | nan_to_num | number | integer | floating | bool_?)
    | builtins\.(object | range)  # a dtype to select, and values to search
    | scipy\.interpolate\._bsplines\._?BSpline
    | scipy\._(lib | external)\.array_api_compat\.numpy\._aliases\.asarray
    | collections\.OrderedDict
    | functools\.partial  # skops asks about the function inside it too
    """
    + "".join(rf"| {name}\.({each.trusted})" for name, each in ADAPTERS.items() if each.trusted),
    re.VERBOSE,
)
_FUNCTION_NAMES = {f"numpy.{function.__name__}" for function in FUNCTIONS}
_DISTRIBUTIONS = "scipy.stats._distn_infrastructure."
_PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
_PICKLE_STARTS = (b"\x80", b"\x1f\x8b", b"\x78\x5e")  # plain, and as joblib compresses them
_FORMATS = (
    ".skops, XGBoost's .json or .ubj, LightGBM's .txt, CatBoost's .cbm or .json, or a points "
    "table as .csv or .xlsx"
)


def load_model(
    path: str | os.PathLike[str], *, trust_pickle: bool = False, missing: float | None = None
) -> Any:
    """Load a .skops file, a booster's file or a points table; a pickle only if `trust_pickle`.

    `missing` is the number that an XGBoost model was fitted to take for a gap. Its file drops it.
    """
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"Give the path of a model file, not a {type(path).__name__}.")
    path = Path(path).expanduser()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot open the model file {path}: {error.strerror}.") from None
    try:
        return with_missing(_load(path, content, trust_pickle), missing)
    except CfsolveError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:200]
        cure = (
            "Install the package that it needs."
            if isinstance(error, ImportError)
            else "Save it again, with the library versions installed here."
        )
        raise ModelError(
            f"Cannot load the model file {path} ({type(error).__name__}: {reason}). {cure}"
        ) from error


def _load(path: Path, content: bytes, trust_pickle: bool) -> Any:
    suffix = path.suffix.lower()
    if not content:
        raise ModelError(f"The model file {path} is empty. Save the model again.")
    if suffix in _PICKLES or content.startswith(_PICKLE_STARTS):
        if not trust_pickle:
            raise ModelError(
                f"{path} is a pickle, and loading one runs any code in it. If you trust it, pass "
                "--trust-pickle; from Python, cfsolve.load_model(path, trust_pickle=True). "
                "Or save the model with skops.io.dump."
            )
        return importlib.import_module("joblib").load(path)
    if suffix == ".skops":
        return _skops(path, content)
    if suffix in SUFFIXES:
        return load_points(path)
    for adapter in ADAPTERS.values():
        if (model := adapter.load(path, content)) is not None:
            return model
    raise ModelError(f"{path} is not a model file that cfsolve knows. Give {_FORMATS}.")


def _skops(path: Path, content: bytes) -> Any:
    from skops import io

    asked = io.get_untrusted_types(data=content)
    if any(name.startswith(_DISTRIBUTIONS) for name in asked):
        content = _without_distributions(content)
        asked = io.get_untrusted_types(data=content)
    refused = [name for name in asked if not (_TRUSTED.fullmatch(name) or name in _FUNCTION_NAMES)]
    if refused:
        raise ModelError(
            f"{path} holds types that cfsolve does not load: {', '.join(refused)}. If you trust "
            "it, load it in Python with skops.io.load(path, trusted=[...]) and pass the model."
        )
    for name in ADAPTERS.keys() & {a.split(".")[0] for a in asked}:
        ADAPTERS[name].module(path)
    model = io.loads(content, trusted=asked)
    if (part := first_unsound(model)) is not None:
        raise ModelError(
            f"The model file {path} is damaged: a {type(part).__name__} in it has indices that "
            "are out of bounds or lead in a circle. Save the model again."
        )
    return model


def _without_distributions(content: bytes) -> bytes:
    """A .skops file with None for each SciPy distribution, such as a random search draws from.

    A fitted model does not need them, and SciPy runs a text of the file's as code to restore one.
    """

    def emptied(node: dict[str, Any]) -> dict[str, Any]:
        if not f"{node.get('__module__')}.".startswith(_DISTRIBUTIONS):
            return node
        none = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode"}
        return node | none | {"content": "null", "is_json": True}

    copy = BytesIO()
    with zipfile.ZipFile(BytesIO(content)) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            part = old.read(name)
            is_schema = name == "schema.json"
            new.writestr(
                name, json.dumps(json.loads(part, object_hook=emptied)) if is_schema else part
            )
    return copy.getvalue()
