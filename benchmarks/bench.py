"""What the sections share: tables, and fitted models kept in the cache."""

import pickle
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from benchmarks.common import load_table, pipeline
from benchmarks.processes import shared_versions

_SEEDED = {"random_state": 0, "n_jobs": 1}
_DEEP = {"max_depth": 8, "learning_rate": 0.05, **_SEEDED}
MODELS = {
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "forest 100×5": RandomForestClassifier(100, max_depth=5, **_SEEDED),
    "forest 120×6": RandomForestClassifier(120, max_depth=6, **_SEEDED),
    "forest 300×8": RandomForestClassifier(300, max_depth=8, **_SEEDED),
    "grown forest of 25": RandomForestClassifier(25, **_SEEDED),
    "grown forest of 100": RandomForestClassifier(**_SEEDED),
    "XGBoost 100×4": XGBClassifier(n_estimators=100, max_depth=4, learning_rate=0.1, **_SEEDED),
    "XGBoost 300×6": XGBClassifier(n_estimators=300, max_depth=6, learning_rate=0.1, **_SEEDED),
    "XGBoost 250×8": XGBClassifier(n_estimators=250, **_DEEP),
    "XGBoost 1000×8": XGBClassifier(n_estimators=1000, **_DEEP),
    "LightGBM 200×5": LGBMClassifier(
        n_estimators=200, max_depth=5, learning_rate=0.05, verbose=-1, **_SEEDED
    ),
    "LightGBM 1000×8": LGBMClassifier(
        n_estimators=1000, num_leaves=256, min_child_samples=5, verbose=-1, **_DEEP
    ),
}
TITLES = {
    "heloc": "HELOC",
    "taiwan": "Taiwan",
    "adult": "Adult",
    "german": "German",
    "hmeq": "HMEQ",
}
LARGE_TABLE = "give_me_some_credit"
NAMES = TITLES | {LARGE_TABLE: "Give Me Some Credit"}
ALL_FREE = {"target": {"class": 1}, "features": "all"}


@dataclass(frozen=True)
class Fitted:
    model: object
    features: pd.DataFrame
    path: Path  # of the model's pickle

    def rejected(self, count: int) -> pd.DataFrame:
        """A seeded sample of the rows that get class 0. A smaller sample starts a larger one."""
        rows = self.features[self.model.predict(self.features) == 0]
        return rows.sample(frac=1, random_state=7).head(count)


@dataclass(frozen=True)
class Bench:
    data: Path
    cache: Path
    quick: bool = False

    def count(self, full: int, quick: int = 2) -> int:
        return quick if self.quick else full

    def fitted(self, table: str, kind: str, *, whole: bool = False) -> Fitted:
        """A model on a table's numeric columns, gaps filled, which is what every peer can take.

        With `whole`, it is a Pipeline on the table as it is, with its text columns and gaps.
        """
        features, labels = _table(table, self.data)
        if whole:
            estimator = MODELS[kind][-1] if kind == "logistic" else MODELS[kind]
            estimator = pipeline(estimator, features)
        else:
            estimator, features = MODELS[kind], features.select_dtypes("number")
            features = features.fillna(features.quantile(0.5, interpolation="lower"))
        recipe = f"{estimator.get_params()} {list(features)} {shared_versions()}"
        path = self.cache / "models" / f"{table}-{zlib.crc32(recipe.encode()):08x}.pickle"
        if not path.exists():
            print(f"  fitting {kind} on {table}", flush=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(clone(estimator).fit(features, labels)))
        return Fitted(pickle.loads(path.read_bytes()), features, path)


@cache
def _table(name: str, folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    if name != LARGE_TABLE:
        return load_table(name, folder)
    table = pd.read_csv(folder / f"{name}.csv.gz")
    return table.iloc[:, :-1], (table.iloc[:, -1] == "no").astype(int)


def gather(bench: Bench, measures: dict[str, Callable]) -> pd.DataFrame:
    """The lines that each measure yields. One that fails leaves a line that says so."""
    lines = []
    for name, measure in measures.items():
        print(f"  {name}", flush=True)
        try:
            lines.extend({"part": name, **line} for line in measure(bench))
        except Exception as error:
            print(f"  FAILED: {error!r}", flush=True)
            lines.append({"part": name, "failure": repr(error)})
    return pd.DataFrame([{"failure": None} | line for line in lines])
