import json, os
P = dict(lime=1.0, centers=3, vary=120, scatter=40, patience=2, rounds=8, rungs=5, spread=0.1, polish=1e-4, smooth_centers=1, repeat=0.05, gain=0.005, memory=60)
P.update(json.loads(os.environ.get("P", "{}")))
