"""`cfsolve compile`: build the search ahead of the first request."""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor

from cfsolve.cli.output import progress, show
from cfsolve.errors import CfsolveError

# numba reads these as it is imported, so each build takes a new process.
_BUILDS = {
    "this CPU": {},
    "any CPU of this architecture": {"NUMBA_CPU_NAME": "generic", "NUMBA_DISABLE_INTEL_SVML": "1"},
}


def compile_search() -> None:
    """Compile the search ahead of its first use, as for a container image."""
    for name, settings in _BUILDS.items():
        with (
            progress(f"Compiling for {name}"),
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        ):
            folder = pool.submit(_build, settings).result()
        show(f"The search is compiled for {name}, in {folder}.")


def _build(settings: dict[str, str]) -> str:
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ.update(settings)

    import pandas as pd
    from sklearn.tree import DecisionTreeClassifier

    from cfsolve.explainer import Explainer
    from cfsolve.search.cache import INSTALL
    from cfsolve.search.kernel import run_round

    try:
        INSTALL.mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=INSTALL).close()
    except OSError as error:
        raise CfsolveError(
            f"Cannot write to {INSTALL}: {error.strerror}. Run `cfsolve compile` as the user who "
            "installed cfsolve."
        ) from None
    cache = run_round._cache  # type: ignore[attr-defined]
    cache.folders = [INSTALL]  # a user's own folder would serve that user alone
    data = pd.DataFrame({"x": range(10)})
    model = DecisionTreeClassifier().fit(data, data.x > 4)
    Explainer(model, data, {"target": {"class": True}, "features": "all"}).explain(data[:1])
    if cache.unsaved:
        raise CfsolveError(f"Cannot write to {INSTALL}. Free some space there.")
    return str(INSTALL)
