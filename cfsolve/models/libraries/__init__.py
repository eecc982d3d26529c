"""One adapter for each model library. None imports its library before it meets a model of it."""

from typing import Any

from cfsolve.models.libraries.adapter import Adapter
from cfsolve.models.libraries.catboost import CatBoost
from cfsolve.models.libraries.category_encoders import CategoryEncoders
from cfsolve.models.libraries.feature_engine import FeatureEngine
from cfsolve.models.libraries.imblearn import ImbalancedLearn
from cfsolve.models.libraries.interpret import Interpret
from cfsolve.models.libraries.lightgbm import LightGBM
from cfsolve.models.libraries.optbinning import OptBinning
from cfsolve.models.libraries.own import Own
from cfsolve.models.libraries.statsmodels import Statsmodels
from cfsolve.models.libraries.xgboost import XGBoost

_MODELS = (CatBoost(), XGBoost(), LightGBM(), Interpret(), Statsmodels(), Own())
_STEPS = (FeatureEngine(), CategoryEncoders(), ImbalancedLearn(), OptBinning())
ADAPTERS = {each.package: each for each in (*_MODELS, *_STEPS)}
_PLAIN = Adapter()


def adapter_of(model: Any) -> Adapter:
    """That of the library which a model, or a class that it extends, comes from."""
    packages = (cls.__module__.partition(".")[0] for cls in type(model).__mro__)
    return next((ADAPTERS[each] for each in packages if each in ADAPTERS), _PLAIN)
