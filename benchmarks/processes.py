"""Child processes: the peers' environments, and a command's time and memory."""

import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# A peer's requirement, and the Python that it needs.
PEERS = {
    "first": (f"git+{ROOT.as_uri()}@c0b089a", "3.13"),  # cfsolve 0.1.0; 3.14 cannot import it
    "treecf": ("treecf==0.3.2", sys.executable),
    "ocean": ("oceanpy==2.0.7", "3.12"),
    "dice": ("dice-ml==0.12", sys.executable),
}
# Models travel as pickles, so every environment has this one's versions of these.
SHARED = ("numpy", "pandas", "scikit-learn", "xgboost", "xgboost-cpu", "lightgbm")

# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[2:])
with open(sys.argv[1], "w") as figures:
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(time.perf_counter() - start, peak, file=figures)
sys.exit(code)
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float  # peak resident memory
    output: str  # both streams


def run(*command, timeout: float = 600, cwd: Path = ROOT, echo: bool = False) -> Run:
    """Run a command to its end. With `echo`, its output is shown instead of kept."""
    with tempfile.NamedTemporaryFile("r") as figures:
        child = subprocess.Popen(
            [sys.executable, "-c", _LAUNCHER, figures.name, *map(str, command)],
            cwd=cwd,
            stdout=None if echo else subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        try:
            output = child.communicate(timeout=timeout)[0] or ""
        except subprocess.TimeoutExpired:
            raise RuntimeError(f"stopped after {timeout:.0f} s") from None
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
        if child.returncode:
            print(output[-2_000:], flush=True)
            raise RuntimeError(f"{Path(command[0]).name} ended with code {child.returncode}")
        seconds, peak = map(float, figures.read().split())
    return Run(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, output)


def shared_versions() -> list[str]:
    return sorted({f"{d.name}=={d.version}" for d in distributions() if d.name in SHARED})


def peer_python(name: str, cache: Path) -> Path:
    """The interpreter of a peer's own environment, which uv makes on first use."""
    requirement, python = PEERS[name]
    folder = cache / "environments" / name
    interpreter, record = folder / "bin" / "python", folder / "installed.txt"
    wanted = [requirement, *shared_versions()]
    if not record.exists() or record.read_text().split() != wanted:
        print(f"  installing {requirement}", flush=True)
        run("uv", "venv", "--clear", "--no-python-downloads", "--python", python, folder)
        # The two builds of XGBoost would overwrite each other.
        excluded = folder / "excluded.txt"
        excluded.write_text("xgboost" if "xgboost-cpu" in " ".join(wanted) else "")
        run("uv", "pip", "install", "--python", interpreter, "--excludes", excluded, *wanted)
        record.write_text("\n".join(wanted))
    return interpreter
