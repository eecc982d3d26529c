"""The time from a large fitted model to a checked reading, beside treecf."""

from functools import partial

from benchmarks.markdown import duration, figure, table
from benchmarks.processes import peer_python, run
from benchmarks.tools import timed
from cfsolve.models import Model, read

KINDS = (
    "XGBoost 250×8",
    "XGBoost 1000×8",
    "LightGBM 1000×8",
    "grown forest of 25",
    "grown forest of 100",
)
_TREECF = """
import numpy, pathlib, pickle, sys, treecf
from benchmarks.tools import timed
model = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
scales = numpy.ones(model.n_features_in_)
print(min(timed(treecf.Explainer, model, normalizers=scales)[0] for _ in range(int(sys.argv[2]))))
"""


def measure(kind, bench):
    fitted, repeats = bench.fitted("heloc", kind), bench.count(2, 1)

    def load():
        return read(Model(fitted.model, fitted.features), fitted.features)

    readings = [timed(load) for _ in range(repeats)]
    ours, leaves = min(seconds for seconds, _ in readings), (readings[0][1].trees.feature < 0).sum()
    done = run(peer_python("treecf", bench.cache), "-c", _TREECF, fitted.path, repeats)
    yield {"leaves": leaves, "ours": ours, "theirs": float(done.output.split()[-1])}


PARTS = {kind: partial(measure, kind) for kind in KINDS}


def report(lines, _folder):
    rows = [
        {
            "Model": line.part,
            "Leaves": f"{line.leaves:,.0f}",
            "cfsolve": duration(line.ours),
            "µs a leaf": figure(1e6 * line.ours / line.leaves),
            "treecf": duration(line.theirs),
            "Times as fast": f"{figure(line.theirs / line.ours)}×",
        }
        for line in lines.itertuples()
    ]
    return [table(rows)]
