"""Time shap or woodelf, in an environment of their own: `python shapley.py TOOL FOLDER ROWS`."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

tool, folder, count = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
model = xgboost.XGBClassifier(n_jobs=1)
model.load_model(folder / "model.json")
rows, reference = (pd.read_csv(folder / f"{name}.csv") for name in ("rows", "reference"))
rows = rows[:count]

if tool == "shap":
    import shap

    masker = shap.maskers.Independent(reference, max_samples=len(reference))
    explainer = shap.TreeExplainer(model, masker, feature_perturbation="interventional")
    started = time.process_time()  # its set-up is left out
    values = explainer.shap_values(rows, check_additivity=False)
else:
    from woodelf import WoodelfExplainer

    started = time.process_time()
    values = WoodelfExplainer(model, reference).shap_values(rows)
np.savez(folder / "answer.npz", seconds=time.process_time() - started, values=np.asarray(values))
